"""A worker's memory must not grow with the spans that it has read."""

import gc

from av import VideoFrame
from videofiles import film, scene

from deixis.indexer.store.videos import Span
from deixis.workers.indexing.video_reader import VideoReader


def live_frames():
    return sum(type(each) is VideoFrame for each in gc.get_objects())


def test_a_finished_span_leaves_no_frame_in_memory(tmp_path):
    (path := tmp_path / "film.mp4").write_bytes(film([scene(1), scene(2)]))
    gc.collect()
    before = live_frames()
    gc.disable()
    try:
        moments, damage = VideoReader(1).next_moments(0, str(path), Span(0, 60), 160, 10)
        assert (len(moments), damage, live_frames()) == (2, None, before)
    finally:
        gc.enable()
