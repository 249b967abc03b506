"""`watch` on 1080p/25 cameras through real RTSP, beside FFmpeg merely decoding the same streams.

Needs mediamtx and ffmpeg. Cars arrive and leave at known moments, which gives each report's delay.
"""

import json
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from itertools import count, product
from pathlib import Path

import av
import numpy as np
import psutil
from camera_clips import ENCODERS, KEYFRAME_S, RATE, TRAFFIC, prepare_clips, schedule
from common import PARKSIGHT, parser, scratch

from parksight.live import HOLD_S

FEEDS = 4  # the cameras share these, whose keyframes come at different moments


@contextmanager
def running(*command, **options):
    process = psutil.Popen(list(map(str, command)), **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def rtsp_server(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "rtspTransports": ["tcp"],
        "rtspAddress": f"127.0.0.1:{port}",
        "writeQueueSize": 2048,
        "paths": {"all_others": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    with running("mediamtx", "mediamtx.yml", cwd=folder, stdout=subprocess.DEVNULL):
        time.sleep(1)
        yield f"rtsp://127.0.0.1:{port}"


def publish(clip, url, start, stop):
    """Loop the clip in real time, without encoding. Its first frame goes out at `start`."""
    with av.open(str(clip)) as source, av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}) as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        packets = [(bytes(p), p.is_keyframe) for p in source.demux(video=0) if p.size]
        for number in count():
            if stop.wait(start + number / RATE - time.monotonic()):
                return
            content, is_keyframe = packets[number % len(packets)]
            packet = av.Packet(content)
            packet.stream, packet.is_keyframe = stream, is_keyframe
            packet.time_base = av.AVRational(1, RATE)
            packet.pts = packet.dts = number
            out.mux(packet)


@contextmanager
def publishing(clip, server):
    """Gives each feed's address, and when its clip began."""
    stop, now = threading.Event(), time.monotonic()
    starts = {f"{server}/{clip.stem}-{n}": now + n * KEYFRAME_S / FEEDS for n in range(FEEDS)}
    threads = [threading.Thread(target=publish, args=(clip, *s, stop)) for s in starts.items()]
    for thread in threads:
        thread.start()
    try:
        time.sleep(KEYFRAME_S)
        yield starts
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def cores_used(processes, seconds):
    def spent():
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    before, started = spent(), time.monotonic()
    time.sleep(seconds)
    return (spent() - before) / (time.monotonic() - started)


def ffmpeg_cores_a_camera(urls):
    """One thread each, which is FFmpeg's cheapest way."""
    decode = "ffmpeg -nostdin -v fatal -threads 1 -rtsp_transport tcp -i {} -f null -"
    with ExitStack() as stack:
        decoders = [stack.enter_context(running(*decode.format(url).split())) for url in urls]
        time.sleep(3 * KEYFRAME_S)
        return cores_used(decoders, 5 * KEYFRAME_S) / len(decoders)


def delays(lines, starts, stays, clip_s, begin, end):
    """For each arrival and departure between `begin` and `end`, seconds until it was reported."""
    result = []
    for camera, start in starts.items():
        reports = [(seen, line) for seen, line in lines if line.get("camera") == camera]
        for space, moments in stays.items():
            for state, moment in zip(("occupied", "empty"), moments, strict=True):
                for happened in np.arange(start + moment, end, clip_s):
                    if happened > begin:
                        after = (
                            seen - happened
                            for seen, line in reports
                            if seen > happened and (line["id"], line["state"]) == (space, state)
                        )
                        result.append(next(after, np.inf))
    return np.array(result)


def watch(folder, lot, feeds, cameras, stays, clip_s, *flags):
    """Gives cores a camera, and prints the other figures."""
    urls = {f"camera-{n}": list(feeds)[n % FEEDS] for n in range(cameras)}
    entry = '[[camera]]\nname = "{}"\nsource = "{}"\nlot = {}\n'
    entries = (entry.format(name, url, json.dumps(str(lot))) for name, url in urls.items())
    (folder / "site.toml").write_text("".join(entries))
    command = *PARKSIGHT, "watch", "--settings", folder / "site.toml", *flags
    with running(*command, stdout=subprocess.PIPE) as watcher:
        lines, live = [], set()

        def read():
            for text in watcher.stdout:
                lines.append((time.monotonic(), line := json.loads(text)))
                if line.get("state") in ("empty", "occupied"):
                    live.add(line["camera"])

        threading.Thread(target=read, daemon=True).start()
        while len(live) < cameras:
            if watcher.poll() is not None:
                raise SystemExit("watch has ended")
            time.sleep(0.2)
        time.sleep(2 * KEYFRAME_S)
        begin = time.monotonic()
        cores = cores_used([watcher], clip_s)
        end = time.monotonic()
        time.sleep(HOLD_S + 3 * KEYFRAME_S)
        status = Path(f"/proc/{watcher.pid}/status").read_text()
    peak_mb = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    waits = delays(
        lines, {name: feeds[url] for name, url in urls.items()}, stays, clip_s, begin, end
    )
    unknown = sum(seen > begin and line.get("state") == "unknown" for seen, line in lines)
    print(
        f"  {cameras} cameras: {cores:.2f} cores, at most {peak_mb:.0f} MB; {len(waits)} changes "
        f"reported after {np.median(waits):.2f} s (median), {waits.max():.2f} s (longest; the "
        f"bound is {HOLD_S + 2 * KEYFRAME_S:.0f} s); {unknown} spaces went unknown"
    )
    return cores / cameras


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--cameras", type=int, default=48)
    arguments.add_argument("--codec", choices=ENCODERS, action="append")
    arguments.add_argument("--traffic", choices=TRAFFIC, action="append")
    arguments.add_argument("--clips", type=Path, help="a folder that keeps the clips for next time")
    arguments.add_argument("--interval", help="one as short as 0.2 overloads the machine")
    options = arguments.parse_args()
    flags = ["--interval", options.interval] if options.interval else []
    with scratch() as work, rtsp_server(work) as server:
        clips = (options.clips or work).resolve()
        changing = prepare_clips(options.data, clips)
        for codec, traffic in product(options.codec or ENCODERS, options.traffic or TRAFFIC):
            print(f"{codec}, {traffic}")
            stays, clip_s = schedule(changing, traffic), TRAFFIC[traffic][0]
            with publishing(clips / f"{codec}-{traffic}.mp4", server) as feeds:
                ffmpeg = ffmpeg_cores_a_camera(feeds)
                ours = watch(
                    work, clips / "lot.json", feeds, options.cameras, stays, clip_s, *flags
                )
            print(f"  cores a camera: FFmpeg {ffmpeg:.4f}, watch {ours:.4f}; {ffmpeg / ours:.1f}x")


if __name__ == "__main__":
    main()
