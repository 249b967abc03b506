// Edits, as the server takes them: `{what, before, after}`, where null means "not there".

// crypto.randomUUID is missing on plain HTTP.
export const randomName = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");

export const inverse = (edits) => edits.map((edit) => ({ ...edit, before: edit.after, after: edit.before })).reverse();

/** The edit from one version of a space to another. */
export function spaceEdit(old, changed) {
  const inFile = (space) => space && { ...space, identity: undefined };
  return { what: "space", identity: (old ?? changed).identity, before: inFile(old), after: inFile(changed) };
}

function editList(items, isEdited, { before, index }, after) {
  const found = items.findIndex(isEdited);
  if (found >= 0) items.splice(found, 1, ...(after ? [after] : []));
  else if (!before && after) items.splice(index ?? items.length, 0, after);
}

/** What `saved` will be once the server has made `edits`. A swap of pictures is waited for. */
export function foreseen(saved, edits) {
  const spaces = saved.spaces.map((space, index) => ({ ...space, identity: saved.identities[index] }));
  const lists = { pair: [...saved.pairs], left_out: [...saved.left_out] };
  let { scale } = saved;
  for (const edit of edits) {
    const { what, identity, before, after, picture, satellite } = edit;
    if ((picture && picture !== saved.picture) || (satellite && satellite !== saved.satellite)) continue;
    if (what === "space") editList(spaces, (space) => space.identity === identity, edit, after && { ...after, identity });
    else if (what === "scale") scale = after;
    else if (what in lists) editList(lists[what], (item) => String(item) === String(before ?? after), edit, after);
  }
  return { spaces, pairs: lists.pair, leftOut: lists.left_out, scale };
}

/** If another tab took a new space's name first, later edits get the name given. Lists those cases. */
export function adoptNames(sent, made, laterEdits) {
  return sent.flatMap(({ what, identity, before, after }, index) => {
    const given = made[index]?.after?.id;
    if (what !== "space" || before || given === undefined || given === after.id) return [];
    const wanted = after.id;
    for (const edit of laterEdits.filter((later) => later.identity === identity)) {
      for (const side of ["before", "after"]) if (edit[side]?.id === wanted) edit[side] = { ...edit[side], id: given };
    }
    return `${wanted} is now ${given}`;
  });
}
