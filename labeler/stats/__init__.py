"""Statistics on arrays and frames. Nothing here reads or writes files."""
