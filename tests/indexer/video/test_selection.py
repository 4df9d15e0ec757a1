"""Moments are spent on what is new: each shot, and each change within one."""

from io import BytesIO
from itertools import pairwise

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageFilter
from videofiles import RATE, error, film, moments_of, scene, shots, video

from deixis.benchmarks.films import make_film, repeat_film, shot_at
from deixis.indexer.video.clip import Clip

ROOM = np.asarray(Image.fromarray(skimage.data.coffee()).resize((160, 120)))
BLACK = np.zeros_like(ROOM)


def moment_times(frames, span=None, **options):
    return [moment.time for moment in moments_of(video(frames, **options), span)]


def blend(first, second, seconds):
    weights = np.linspace(0, 1, round(seconds * RATE))
    return [np.rint(first * (1 - weight) + second * weight).astype(np.uint8) for weight in weights]


def with_box(picture, left, width=24, height=16):
    boxed = picture.copy()
    boxed[70 : 70 + height, max(0, left) : max(0, left + width)] = (20, 40, 230)
    return boxed


def test_every_shot_of_a_film_has_a_moment_outside_its_fades(photos, tmp_path):
    once = make_film(sorted(photos.iterdir()), tmp_path / "once.mp4", size=(192, 108), rate=12, noise=2)
    all_shots = repeat_film(tmp_path / "once.mp4", once, tmp_path / "twice.mp4", 1.5 * once[-1].end)
    assert len(all_shots) == 2 * len(once) and {shot.transition for shot in once} == {
        "cut",
        "dissolve",
        "fade",
    }
    moments = moments_of((tmp_path / "twice.mp4").read_bytes(), span=20)
    assert {shot_at(all_shots, moment.time) for moment in moments} == set(all_shots)
    assert len(moments) <= 1.5 * len(all_shots)


@pytest.mark.parametrize("seconds", [0.4, 1, 3])
@pytest.mark.parametrize("through", [None, BLACK, BLACK + 255], ids=["dissolve", "black", "white"])
def test_no_moment_is_taken_from_a_transition(through, seconds):
    first, second = ROOM, scene(1)
    change = blend(first, second, seconds)
    if through is not None:
        change = blend(first, through, seconds) + blend(through, second, seconds)
    frames = [*blend(BLACK, first, 1), *shots([first]), *change, *shots([second]), *blend(second, BLACK, 1)]
    moments = moments_of(video(frames))
    assert len(moments) == 2
    assert error(moments[0].picture, first) < 9 and error(moments[1].picture, second) < 9


def test_a_shots_moment_is_a_sharp_frame():
    blurred = np.asarray(Image.fromarray(ROOM).filter(ImageFilter.GaussianBlur(1.5)))
    assert moment_times(shots([blurred, ROOM, blurred], 0.6)) == [0.6]


def test_short_shots_each_have_a_moment():
    assert len(moment_times(shots(map(scene, range(8)), 0.6))) == 8


def test_a_still_camera_costs_one_moment_whatever_its_noise_exposure_and_spans():
    random = np.random.default_rng(0)
    gains = 0.8 + 0.15 * np.sin(np.arange(20 * RATE) / 20)
    frames = [(gain * ROOM + random.normal(0, 6, ROOM.shape)).clip(0, 255).astype(np.uint8) for gain in gains]
    assert len(moment_times(frames, span=4)) == 1


def test_a_shaking_camera_costs_one_moment():
    wide = np.asarray(Image.fromarray(skimage.data.coffee()).resize((180, 140)))
    corners = np.random.default_rng(0).integers(4, 16, (8 * RATE, 2))
    assert len(moment_times([wide[y : y + 120, x : x + 160] for x, y in corners])) == 1


def test_a_thing_that_passes_is_caught_in_full_view_and_the_empty_room_is_not_taken_again():
    passing = [with_box(ROOM, left) for left in range(-24, 160, 12)]
    first, second = moments_of(video([*shots([ROOM], 4), *passing, *shots([ROOM], 8)]))
    assert first.time == 0 and second.time > 4
    assert (second.picture.pixels[78, :, 2] > 180).sum() >= 22


def test_a_thing_of_half_a_percent_of_the_view_is_noticed():
    assert moment_times(shots([ROOM, with_box(ROOM, 20, 10, 10)], 3)) == [0, 3]


def test_a_pan_is_covered_from_end_to_end():
    wide = scene(1, (800, 120))
    found = moment_times([wide[:, 4 * x : 4 * x + 160] for x in range(160)])
    lefts = [0, *(4 * RATE * time for time in found), 640]
    assert max(right - left for left, right in pairwise(lefts)) < 160 and len(found) <= 9


def test_frames_that_are_all_different_cost_a_moment_every_two_seconds():
    assert len(moment_times([scene(seed) for seed in range(10 * RATE)])) in (5, 6)


@pytest.mark.parametrize("boundary", [2.9, 3, 3.1, 3.3, 4.1, 4.5])
def test_nothing_is_lost_or_taken_twice_at_the_boundary_of_a_span(boundary):
    """The box arrives and parks, so a span that takes its first frame as seen relies on the span before."""
    parked = with_box(ROOM, 100)
    arriving = [with_box(ROOM, left, 30, 30) for left in range(0, 100, 10)]
    with Clip(BytesIO(video([*shots([scene(1)], 3), *arriving, *shots([parked], 3)]))) as clip:
        later = list(clip.moments(boundary, 7, 160))
        earlier = list(clip.moments(0, boundary, 160))
        assert [moment.time for moment in clip.moments(boundary, 7, 160)] == [moment.time for moment in later]
    assert all(moment.time < boundary for moment in earlier) and all(
        moment.time >= boundary for moment in later
    )
    is_parked = [
        moment.picture.pixels[78, 104:120, 2].min() > 180 and moment.time >= 4 for moment in earlier + later
    ]
    assert sum(is_parked) == 1


def test_change_too_slow_for_any_span_is_caught_every_ten_minutes():
    frames = blend(ROOM, scene(1), 13)
    assert moment_times(frames, span=30, times=[10 * number for number in range(len(frames))]) == [
        0,
        600,
        1200,
    ]


def test_black_is_left_out_unless_it_is_all_there_is():
    assert [moment.time for moment in moments_of(film([BLACK, ROOM, BLACK]), span=1)] == [2]
    assert [moment.time for moment in moments_of(film([BLACK]))] == [0]
