"""Tells which files are photos: by extension where that settles it, and otherwise by their first bytes."""

import re


def _extensions(names: str) -> frozenset[str]:
    return frozenset(names.split())


DEVELOPED = _extensions("avif bmp dib gif heic heif hif jfif jpe jpeg jpg mpo png tif tiff webp")
RAW = _extensions(
    "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srf srw"
)
# What a camera writes beside a RAW file of the same shot.
PAIRED_WITH_RAW = _extensions("heic heif hif jpe jpeg jpg")
# Archives hold about one of these for each photo, so opening them would double a scan.
SIDECARS_AND_PREVIEWS = _extensions("aae dop json lrv on1 pp3 thm xmp")

SIGNATURE_BYTES = 32
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "GIF": rb"GIF8[79]a",
    "WEBP": rb"RIFF....WEBP",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    # Canon, Fujifilm, Minolta, Olympus and Panasonic. Other makers' RAW files announce themselves as TIFF.
    "RAW": rb"II\*\0....CR\x02|....ftypcrx |II....HEAPCCDR|FUJIFILMCCD-RAW|\0MRM|IIR[OS]\x08|MMOR\0|IIU\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(?:avi[fs]|m[is]f1.{4}(?:.{4}){0,3}avi[fs])",
    "HEIF": rb"....ftyp(?:hei[cxms]|hev[cxms]|m[is]f1)",
}
_SIGNATURE = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), pattern) for name, pattern in _SIGNATURES.items()), re.DOTALL
)


def detect_format(data: bytes) -> str | None:
    """Return the format that the first `SIGNATURE_BYTES` show: Pillow's name for it, "RAW", or None."""
    match = _SIGNATURE.match(data)
    return match.lastgroup if match else None
