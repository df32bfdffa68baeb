"""``evaluate --report``: one `page` of `charts`."""
