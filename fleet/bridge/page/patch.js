// Turns a patch or an edit into lines to show: `{kind, text, old, new}`, with their numbers.
const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
const CUT = /\n\[[\d,]+ later bytes cut\]\n$/;
const KINDS = { "+": "added", "-": "removed", " ": "kept" };
// The other lines of a file's header, such as a new mode or a rename, are shown.
const SAYS_NOTHING = /^(index |--- |\+\+\+ |similarity index )/;

const linesOf = (text) => (text ? text.replace(/\n$/, "").split("\n") : []);

/** `{files, isCut}` of a git patch, where each file is `{title, lines}`. */
export function parsePatch(patch) {
  const files = [];
  let numbers = null;
  for (const text of linesOf(patch)) {
    const isHeader = text.startsWith("diff --git ");
    if (isHeader || !files.length) {
      files.push({ title: isHeader ? titleOf(text) : "", lines: [] });
      numbers = null;
      if (isHeader) continue;
    }
    const [{ lines }, hunk, kind] = [files.at(-1), text.match(HUNK), KINDS[text[0]]];
    if (hunk) numbers = { old: Number(hunk[1]), new: Number(hunk[2]) };
    if (numbers && kind) {
      lines.push({
        kind,
        text: text.slice(1),
        old: kind !== "added" && numbers.old++,
        new: kind !== "removed" && numbers.new++,
      });
    } else if (numbers || !SAYS_NOTHING.test(text)) {
      lines.push({ kind: "remark", text });
    }
  }
  return { files, isCut: CUT.test(patch) };
}

function titleOf(header) {
  const paths = header.slice("diff --git ".length);
  return paths.match(/^a\/(.*) b\/\1$/s)?.[1] ?? paths;
}

/** What lies between the lines that both texts start and end with is what changes. */
export function editLines(before, after) {
  // Here a final newline counts, as it may be all that differs.
  const [old, fresh] = before
    ? [before.split("\n"), after ? after.split("\n") : []]
    : [[], linesOf(after)];
  const shorter = Math.min(old.length, fresh.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === fresh[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === fresh.at(-1 - tail)) tail++;
  const as = (kind, texts) => texts.map((text) => ({ kind, text }));
  return [
    ...as("kept", old.slice(0, head)),
    ...as("removed", old.slice(head, old.length - tail)),
    ...as("added", fresh.slice(head, fresh.length - tail)),
    ...as("kept", old.slice(old.length - tail)),
  ];
}
