"""The data inside an interactive page, read with no browser."""
import base64
import json
import re
import zlib


def read_page(text):
    """Its document and its columns, by name."""
    parts = {}
    for attributes, body in re.findall(r"<script([^>]*data-name=[^>]*)>([^<]*)<", text):
        name, data = re.search(r'data-name="(.*?)"', attributes)[1], zlib.decompress(
            base64.b64decode(body + "=="))
        if "data-count" not in attributes:
            parts[name] = json.loads(data)
            continue
        parts[name], last = [], 0
        for number in re.findall(rb"[\x80-\xff]*[\0-\x7f]", data):
            value = sum((byte & 127) << 7 * place for place, byte in enumerate(number))
            if "data-differences" in attributes:
                value = last = last + (-(value + 1) // 2 if value & 1 else value // 2)
            parts[name].append(value)
    return parts
