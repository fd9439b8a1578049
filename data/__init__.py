"""The project's own labels, keys and written examples. Installs as `labeler.data`."""
