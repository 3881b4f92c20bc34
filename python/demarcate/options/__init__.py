"""Each command's options, declared once for Python, the shell, dialogs, macros and the docs."""
