"""The parts of ``setaccio stream``: the `session` turns `lines` into work for a `live` model."""
