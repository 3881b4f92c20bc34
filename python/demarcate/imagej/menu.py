"""The entries under Plugins > Demarcate."""

from typing import NamedTuple

from demarcate.catalogue import commands

FOLDER, REVIEW, DEMO, CHECK = "folder", "review", "demo", "check"
UNDER_REVIEW = "demarcate.review"
"""A property of such an image: its folder, its name, and the fingerprint of its overlay file."""
HELPERS = {DEMO: "Open Demo Images", CHECK: "Check Installation"}
"""The entries that have no options."""

KEYSTROKES = {
    "split": ("Split Object", "F2"),
    "merge": ("Merge Objects", "F3"),
    "delete": ("Delete Object", "F4"),
    "add": ("Add Drawn Object", "F5"),
    "undo": ("Undo Correction", "F6"),
    "link": ("Link Cells", "F7"),
    "unlink": ("Unlink Cell", "F8"),
    "parent": ("Set Parent", "F9"),
    "delete-track": ("Delete Track", "F11"),
    "next": ("Next Doubtful", "F12"),
}
"""The corrections that need no dialog."""

_FIRST = ("segment", "split", "correct", "measure", "track", "classify")


class Entry(NamedTuple):
    label: str
    argument: str
    """What the plugin sends back when the entry is chosen."""
    submenu: str = "Demarcate"

    @property
    def plugin(self) -> str:
        """As ImageJ's table of commands has it."""
        return f'org.demarcate.Demarcate("{self.argument}")'


def entries() -> list[Entry]:
    names = [name for name in dict.fromkeys([*_FIRST, *commands()]) if name in commands()]
    return [
        *(Entry(commands()[name].menu, name) for name in names),
        Entry("Demarcate Tool", "tool"),
        Entry("Process Folder...", FOLDER),
        Entry("Review Folder...", REVIEW),
        Entry("Accept Image [F1]", f"{REVIEW}:accept", "Demarcate>Correct by Key"),
        Entry("Exclude Image", f"{REVIEW}:exclude", "Demarcate>Correct by Key"),
        *(
            Entry(f"{label} [{key}]", f"correct:{action}", "Demarcate>Correct by Key")
            for action, (label, key) in KEYSTROKES.items()
        ),
        Entry("Redo Correction", "correct:redo", "Demarcate>Correct by Key"),
        *(Entry(label, name) for name, label in HELPERS.items()),
    ]


def plugins_config() -> str:
    """The file in the jar from which ImageJ builds the menu."""
    return "".join(f'Plugins>{e.submenu}, "{e.label}", {e.plugin}\n' for e in entries())
