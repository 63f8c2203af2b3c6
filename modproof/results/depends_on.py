"""What a fault depends on, besides the node and its software."""

from enum import Enum, auto


class DependsOn(Enum):
    """Says which later run can show that a fault is gone."""

    NOTHING = auto()  # Any run that checks the same thing.
    USER = auto()  # Only a run as the same user, since another account may have other rights.
    SITE_FILE = auto()  # Only a run with a site file, if the run that found the fault had one.
    # Like SITE_FILE, and nothing on the node itself shows the fault. One typing error in the site file
    # would cause the fault on every node, so no node drains itself for it.
    SITE_FILE_ALONE = auto()
