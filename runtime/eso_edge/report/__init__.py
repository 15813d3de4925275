"""What every HTML report shares. A report is one file, with its style, pictures and sounds inside it.

`page` loads a template that extends `page.html` and uses the macros in `parts.html`. `figures` makes the
pictures, and `sounds` the examples that can be played.
"""
