"""Converts a decoded frame to the upright sRGB picture that a player shows."""

import struct

from av.filter import Graph
from av.video.frame import VideoFrame
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter
from PIL import Image

from deixis.indexer.decoding.decode import Picture, fitted_size, to_picture

# The EXIF orientation for the signs of a, b, c and d in a display matrix (ISO/IEC 14496-12).
_ORIENTATIONS = {
    (1, 0, 0, 1): 1,
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
# Codes of ITU-T H.273. FFmpeg applies the usual matrices, and BT.2020's is the nearest to the wide ones.
_USUAL_MATRICES, _WIDE_MATRICES = (0, 1, 4, 5, 6, 7), (9, 10, 14)
_STANDARD_DEFINITION = 1024 * 576  # pixels; with no matrix stated, players use BT.709 above this
_WIDEST_PIXEL = 4  # a pixel aspect past this, either way, is junk
_SCALING = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def upright_size(frame: VideoFrame, pixel_aspect: float) -> tuple[int, int]:
    """Return the width and height at which a player shows the frame."""
    width, height = _square_pixel_size(frame, pixel_aspect)
    return (height, width) if _orientation(frame) >= 5 else (width, height)


def frame_picture(frame: VideoFrame, pixel_aspect: float, side: int, fit: bool) -> Picture:
    """Return the frame as a picture. `side` and `fit` mean what they do in decoding a photo."""
    size = _square_pixel_size(frame, pixel_aspect)
    width, height = fitted_size(size, side) if fit else (min(size[0], side), min(size[1], side))
    whole = _top_field(frame) if frame.interlaced_frame else frame
    image = to_rgb(whole, (width, height), VideoReformatter(), _SCALING)
    image.info["nclx_profile"] = {
        "color_primaries": frame.color_primaries,
        "transfer_characteristics": frame.color_trc,
    }
    return to_picture(image, size, side, fit, _orientation(frame))


def to_rgb(
    frame: VideoFrame, size: tuple[int, int], scaler: VideoReformatter, how: Interpolation
) -> Image.Image:
    """Return the frame scaled to `size`, in RGB of its own primaries and transfer."""
    matrix = None
    if frame.colorspace in _WIDE_MATRICES:
        matrix = Colorspace.BT2020
    elif frame.colorspace not in _USUAL_MATRICES:
        is_high_definition = frame.width * frame.height > _STANDARD_DEFINITION
        is_jpeg = frame.format.name.startswith("yuvj")
        matrix = Colorspace.ITU709 if is_high_definition and not is_jpeg else Colorspace.ITU601
    rgb = scaler.reformat(frame, *size, "rgb24", src_colorspace=matrix, interpolation=how, threads=1)
    return Image.fromarray(rgb.to_ndarray())


def _square_pixel_size(frame: VideoFrame, pixel_aspect: float) -> tuple[int, int]:
    is_plausible = 1 / _WIDEST_PIXEL <= pixel_aspect <= _WIDEST_PIXEL
    return max(1, round(frame.width * pixel_aspect)) if is_plausible else frame.width, frame.height


def _orientation(frame: VideoFrame) -> int:
    """Return the EXIF orientation that is nearest to the frame's display matrix."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
    entries = (a, 0, 0, d) if abs(a) + abs(d) >= abs(b) + abs(c) else (0, b, c, 0)
    a, b, c, d = ((entry > 0) - (entry < 0) for entry in entries)
    return _ORIENTATIONS.get((a, b, c, d), 1)


def _top_field(frame: VideoFrame) -> VideoFrame:
    """Return every other line. The two fields were shot at different times, so together they show combs."""
    graph = Graph()
    graph.threads = 1
    settings = (
        f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1"
        f":colorspace={frame.colorspace}:range={frame.color_range}"
    )
    graph.link_nodes(graph.add("buffer", settings), graph.add("field"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull()
