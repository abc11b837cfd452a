"""The repository that a backlog is played on. Job N writes `work/N`, and more by its kind.

The stand-in plays any directive in its prompt. So that it mends what is handed back, the check
prints one, and the file that conflicts has one in its name.
"""

MEND = "[sh sh mend]"
SHARED = f"shared {MEND}"
CHECK = "sh check"
USERS_FILES = {"edited": "my edit\n", "staged": "my staged file\n", "untracked": "my notes\n"}
USERS_STATUS = {" M edited", "A  staged", "?? untracked"}

_OWN_NUMBER = "branch=$(git branch --show-current); own=${branch#*-job-}; own=${own%%-*}\n"
# A prompt quotes the text of its prerequisites, whose work must not be done again. A turn that
# was cut off is played again from the start.
_WORK = f"""{_OWN_NUMBER}[ "$1" = "$own" ] || exit 0
[ -s work/$1 ] && exit 0
case $2 in
    faulty) echo broken > parts/$1 ;;
    conflicting) grep -qx $1 '{SHARED}' || echo $1 >> '{SHARED}' ;;
    clashing) count=$(ls tickets | wc -l); echo ticket $count > tickets/$1 ;;
    obstructed) echo $1 > edited ;;
esac
echo $1 > work/$1
"""
_MEND = f"""{_OWN_NUMBER}[ -e parts/$own ] && echo sound > parts/$own
[ -e tickets/$own ] && echo ticket of $own > tickets/$own
grep -v '^[<=>|]\\{{7\\}}' '{SHARED}' > mended.tmp && mv mended.tmp '{SHARED}'
"""
_CHECK = f"""if grep broken parts/* || grep '^<<<<<<<' '{SHARED}' ||
    sort tickets/* | uniq -d | grep .
then echo '{MEND}'; exit 1
fi
"""
FILES = {
    ".gitignore": "*.tmp\nfleet.config.json\n",
    "play": _WORK,
    "mend": _MEND,
    "check": _CHECK,
    SHARED: "start\n",
    "edited": "committed\n",
    **{f"{folder}/0": "0\n" for folder in ("work", "parts", "tickets")},
}


def create(repository):
    """Commit the files, and leave the user's edits in the checkout."""
    repository.create(FILES)
    add_users_edits(repository)


def add_users_edits(repository):
    for name, content in USERS_FILES.items():
        (repository.path / name).write_text(content)
    repository.git("add", "staged")
