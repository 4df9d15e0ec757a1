"""Clusters phrases into PIN's categories. This loads FAISS, so training runs it in a child process."""

import faiss
import numpy as np

from deixis.models.record import CATEGORIES, Floats


def category_centres(units: Floats, seed: int) -> Floats:
    """Return the (CATEGORIES, D) centres of (N, D) unit vectors, by spherical k-means."""
    kmeans = faiss.Kmeans(units.shape[1], CATEGORIES, spherical=True, seed=seed, min_points_per_centroid=1)
    kmeans.train(np.resize(units, (max(len(units), CATEGORIES), units.shape[1])))
    return np.asarray(kmeans.centroids)
