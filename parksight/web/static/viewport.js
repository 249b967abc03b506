// A canvas that shows a picture, zooms and pans, and reports clicks and drags in picture pixels.

const DRAG_PX = 4;
const DOUBLE_TAP_MS = 350;
const DOUBLE_TAP_PX = 8;
const PAN_MARGIN = 0.25; // of the canvas, so that a corner off the picture can be reached

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

export class Viewport {
  picture = null;
  size = [1, 1];
  scale = 1;
  offset = [0, 0];
  #fitted = true;
  #pointers = new Map();
  #gesture = null;
  #lastTap = null;
  #drawPending = false;

  /** `grab(point, event)` may return `{move, drop}` to take a drag; otherwise dragging pans. */
  constructor(canvas, { paint, click = () => {}, grab = () => null, hover = () => {} }) {
    Object.assign(this, { canvas, paint, click, grab, hover });
    new ResizeObserver(() => (this.#fitted ? this.fit() : this.#place(this.offset))).observe(canvas);
    canvas.addEventListener("pointerdown", (event) => this.#down(event));
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("pointerup", (event) => this.#up(event));
    canvas.addEventListener("pointercancel", (event) => this.#up(event));
    // Only the mouse's own events say whether a click is the second of a double-click.
    canvas.addEventListener("mousedown", (event) => this.#gesture && (this.#gesture.repeated = event.detail > 1));
    canvas.addEventListener("touchstart", (event) => {
      if (this.#gesture?.held || event.touches.length > 1) event.preventDefault();
    }, { passive: false });
    // A tap may open a dialog, which the browser's own click after it must not land on.
    canvas.addEventListener("touchend", (event) => event.cancelable && event.preventDefault());
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.0015)), this.#position(event));
    }, { passive: false });
  }

  show(picture, size) {
    const resized = size && String(size) !== String(this.size);
    this.picture = picture;
    if (resized) this.size = size;
    resized ? this.fit() : this.redraw();
  }

  get #room() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get #fittingScale() {
    return Math.min(...this.#room.map((side, axis) => side / this.size[axis])) || 1;
  }

  fit() {
    this.scale = this.#fittingScale;
    this.#fitted = true;
    this.#place(this.offset);
  }

  /** The picture never leaves the canvas. While all of it shows, a swipe scrolls the page instead. */
  #place(offset) {
    const isWhole = this.scale <= this.#fittingScale;
    this.offset = this.#room.map((side, axis) => {
      const spare = side - this.size[axis] * this.scale;
      const margin = PAN_MARGIN * side;
      return isWhole ? spare / 2 : Math.min(Math.max(offset[axis], Math.min(spare, 0) - margin), Math.max(spare, 0) + margin);
    });
    this.canvas.style.touchAction = isWhole ? "pan-y" : "none";
    this.redraw();
  }

  zoom(factor, about = this.#room.map((side) => side / 2)) {
    const scale = Math.min(Math.max(this.scale * factor, this.#fittingScale / 2), 30);
    const offset = this.offset.map((value, axis) => about[axis] - ((about[axis] - value) * scale) / this.scale);
    this.scale = scale;
    this.#fitted = false;
    this.#place(offset);
  }

  toScreen = ([x, y]) => [x * this.scale + this.offset[0], y * this.scale + this.offset[1]];

  toPicture = (position) =>
    position.map((value, axis) => Math.round(((value - this.offset[axis]) / this.scale) * 10) / 10);

  isNear = (a, b, screenPixels = 10) => distance(a, b) * this.scale <= screenPixels;

  isOnPicture = (point) => point.every((value, axis) => value >= 0 && value <= this.size[axis]);

  redraw() {
    if (this.#drawPending) return;
    this.#drawPending = true;
    requestAnimationFrame(() => {
      this.#drawPending = false;
      this.#draw();
    });
  }

  #draw() {
    const [width, height] = this.#room.map((side) => Math.round(side * devicePixelRatio));
    if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
    const context = this.canvas.getContext("2d");
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    if (!this.picture) return;
    context.drawImage(this.picture, ...this.offset, ...this.size.map((side) => side * this.scale));
    this.paint(context);
  }

  #position(event) {
    const box = this.canvas.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }

  #down(event) {
    if (!this.picture || event.button > 1) return;
    this.canvas.setPointerCapture(event.pointerId);
    const start = this.#position(event);
    this.#pointers.set(event.pointerId, start);
    const plain = event.button === 0 && this.#pointers.size === 1;
    this.#gesture?.held?.drop();
    this.#gesture = { start, moved: !plain, held: plain ? this.grab(this.toPicture(start), event) : null };
  }

  #move(event) {
    const position = this.#position(event);
    const last = this.#pointers.get(event.pointerId);
    if (!last) return this.hover(this.toPicture(position));
    const gesture = this.#gesture;
    gesture.moved ||= distance(position, gesture.start) > DRAG_PX;
    if (!gesture.moved) return;
    this.#pointers.set(event.pointerId, position);
    const otherFinger = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (otherFinger) {
      this.zoom(distance(position, otherFinger) / (distance(last, otherFinger) || 1), otherFinger);
    } else if (gesture.held) {
      gesture.held.move(this.toPicture(position));
    } else {
      this.#place(this.offset.map((value, axis) => value + position[axis] - last[axis]));
    }
    this.redraw();
  }

  #up(event) {
    if (!this.#pointers.delete(event.pointerId) || this.#pointers.size) return;
    const { moved, held, start, repeated } = this.#gesture;
    this.#gesture = null;
    if (moved) held?.drop();
    else if (event.type === "pointerup" && !repeated && !this.#isSecondTap(event, start)) this.click(this.toPicture(start), event);
    this.redraw();
  }

  #isSecondTap({ pointerType, timeStamp }, position) {
    const last = this.#lastTap;
    this.#lastTap = { timeStamp, position };
    return pointerType !== "mouse" && last && timeStamp - last.timeStamp < DOUBLE_TAP_MS && distance(position, last.position) < DOUBLE_TAP_PX;
  }
}
