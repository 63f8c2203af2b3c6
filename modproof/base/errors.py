"""The errors that reach the admin as one line instead of a traceback."""


class InputError(Exception):
    """Bad usage or a bad file. The message names the cause, and the exit code is 3."""


class Interrupted(KeyboardInterrupt):
    """A signal asked a command to stop."""
