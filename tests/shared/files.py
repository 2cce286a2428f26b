"""Small documents of each kind."""

import io

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

HANDBOOK = """\
# Refunds

## Damaged goods

A parcel that arrives broken is refunded in full, once the customer has sent a photograph of the damage.

## Change of mind

Unopened goods may be returned within 30 days. The customer pays for the postage.

# Shipping

Orders to Norway travel with Fjord Post and take six working days.
"""


def pdf(*pages, password=None, attached=None):
    """Each page is one line of text, or None for a page that has only a drawing."""
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(name): NameObject(value) for name, value in font.items()})
    for text in pages:
        page, stream = writer.add_blank_page(600, 800), DecodedStreamObject()
        stream.set_data((f"BT /F1 9 Tf 20 700 Td ({text}) Tj ET" if text else "9 9 99 99 re f").encode())
        fonts = DictionaryObject({NameObject("/F1"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        page.replace_contents(stream.flate_encode())
    if attached:
        writer.add_attachment("photo", attached)
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()
