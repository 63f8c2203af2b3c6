"""The built-in checks. docs/writing-a-check.md says how to add one."""
