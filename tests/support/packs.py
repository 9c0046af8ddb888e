"""Looking inside a pack."""
from pathlib import Path

import zstandard


def unpacked(path):
    """All its members, with their headers."""
    return zstandard.ZstdDecompressor().decompressobj().decompress(Path(path).read_bytes()[16:])
