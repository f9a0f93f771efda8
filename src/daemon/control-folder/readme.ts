/** `.beadfs/README.md`: what an agent needs to drive the mount with file calls alone. */
export const README = `# This folder is a beadfs namespace

It shows several folders, its members, as one. They are searched in order, and the first with a name wins.
An existing file is written where it lives. A new one goes to the member that was mounted with \`-c\`.
Paths below start at the namespace's root.

## Ask a question

    echo 'What do we know about soil?' > request/q1
    cat response/q1         # waits, then streams the answer
    cat response/q1.json    # the same, whole, with its status, sources and cost

Choose a new id for each question. A request may also be JSON: \`{"op": "search", "text": "soil"}\`, where
\`op\` is \`ping\`, \`echo\`, \`search\` or \`ask\`, and \`"chat": "ID"\` continues a conversation.
The status \`deferred\` means that no model may answer now; the text then holds the best-matching passages.

## The files in .beadfs

| File | Holds |
|---|---|
| \`ns\` | The table: which members show where, in search order. |
| \`ctl\` | Takes lines that change the table. Reading it gives the reason for the last write that failed. |
| \`status.json\` | Members, whether they can be reached, pending uploads, conflicts, requests and spend. |
| \`events\` | A line of JSON for each change. Reading it waits for the next one and never ends, so do not search it. |
| \`beads/NAME/\` | One member by itself, with its own \`request/\` and \`response/\`. Run git there. |

## Change the table

    echo 'mount -a ~/research /' > .beadfs/ctl || cat .beadfs/ctl

| Line | Does |
|---|---|
| \`mount [FLAGS] SOURCE POINT\` | Shows a folder (an absolute path) or a WebDAV URL at POINT, such as \`/\` or \`/notes\`. |
| \`bind [FLAGS] NEW OLD\` | Shows NEW, which is in the namespace already, at OLD too. |
| \`unmount [SOURCE] POINT\` | Removes one member from POINT, or all. |
| \`clear\` | Empties the table. |

\`-b\` puts it before what is at the point and \`-a\` after; with neither it replaces what is there.
\`-c\` makes it take new files and answer requests. \`-r\` makes it read-only.
One write applies whole or not at all.
`;
