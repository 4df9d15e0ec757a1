"""Recognises what other programs leave among photos: recycle bins, snapshots, thumbnails and previews."""

import re

# What NAS boxes and desktops leave, in lower case.
_NAMES = frozenset(
    {
        *("@eadir", "@__thumb", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "__macosx"),
        *("lost+found", "$recycle.bin", "recycler", "system volume information", "thumbs.db", "desktop.ini"),
    }
)

# Each pattern names the program's own folder too, so that a user's "Previews" or "cache" is still indexed.
_PREVIEW_FOLDERS = {
    "Apple Photos, iPhoto and Aperture": (
        r"\.(photos|(migrated)?(photo|ap))library/(?!(originals|masters|scopes)/)[^/]+/",
        r"\.photoslibrary/scopes/[^/]+/resources/",
        r"/iphoto library/(data|data\.noindex|modified|previews|thumbnails)/",
        r"/ipod photo cache/",
    ),
    "Lightroom, Bridge and Camera Raw": (
        r"(?<!/mobile downloads)\.lrdata/",  # that one holds the originals that came from a phone
        r"\.lrcat-data/",
        r"(\.lrlibrary|/lightroom cc/data)/(?!originals/)[^/]+/(?!originals/)[^/]+/",
        r"\.lrlibrary/(previews|proxies)/",
        r"/adobe/(bridge[^/]*|cameraraw)/cache/",
    ),
    "Capture One": (r"(/captureone|\.cocatalog)/cache/",),
    "darktable": (r"/mipmaps-[0-9a-f]+\.d/",),
    "Immich": (r"/thumbs/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/",),
    "Luminar": (r"/luminar[^/]*/(previewcache|cachedocuments)/",),
    "Mylio": (r"/generated images\.bundle/",),
    "Nextcloud": (r"/appdata_[0-9a-z]+/preview/",),
    "ON1": (r"/perfectbrowsecache/",),
    "PhotoPrism": (r"/(storage|photoprism)/(cache/thumbnails|sidecar)/",),
    "Piwigo": (r"/_data/i/",),
    "RawTherapee": (r"/rawtherapee[^/]*/cache/",),
    "Shotwell": (r"/shotwell/thumbs/",),
}
_PREVIEWS = re.compile("|".join(pattern for patterns in _PREVIEW_FOLDERS.values() for pattern in patterns))


def is_clutter(name: str) -> bool:
    """Return whether a file or folder of this name belongs to an operating system or a NAS."""
    return name.lower() in _NAMES


def holds_previews(folder: str) -> bool:
    """Return whether a folder, given by its whole path, is or lies in a photo manager's previews or cache."""
    return bool(_PREVIEWS.search(f"{folder.lower()}/"))
