"""Frozen copies of earlier released renderers, by version, so that their receipts replay byte for byte.

Each imports nothing of Foreword's and is never edited.
"""

from foreword.prompt.released import v1

RENDERERS = {1: v1.render}
