"""The data of a report: statuses, causes, check ids and results, and what is derived from them."""
