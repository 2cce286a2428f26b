"""The whole service inside the caller's process, for `Foreword(data=...)`."""
