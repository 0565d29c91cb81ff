"""Other people's text, on one line of a terminal or a comment."""


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
