"""Where the slices of a scan lie. Each stands for a slab that reaches half way to the next."""

from dataclasses import dataclass

import numpy as np

from neuralreg.geometry.grid import Grid


@dataclass(frozen=True, eq=False)
class Slices:
    grid: Grid
    """The even grid on which the scan is read."""
    places: np.ndarray
    """The continuous index k of each slice on `grid`, rising."""

    @classmethod
    def even(cls, grid: Grid) -> "Slices":
        return cls(grid, np.arange(grid.size[2], dtype=float))

    @property
    def is_even(self) -> bool:
        return bool(np.allclose(self.places, np.arange(len(self.places)), rtol=0, atol=0.2))

    @property
    def normal(self) -> np.ndarray:
        return self.grid.world_to_index[2, :3] * self.thickness_mm

    @property
    def thickness_mm(self) -> float:
        """The distance between the planes of `grid`."""
        return float(1 / np.linalg.norm(self.grid.world_to_index[2, :3]))

    @property
    def borders(self) -> np.ndarray:
        """The index k at which each slab begins, and at which the last ends."""
        places = np.pad(self.places, 1, mode="reflect", reflect_type="odd")
        return (places[:-1] + places[1:]) / 2

    def uneven_slabs_mm(self, normal: np.ndarray, depths_mm: np.ndarray) -> np.ndarray | None:
        """Where the slices at `depths_mm` along `normal` begin and end, (n, 2).

        None if the slices are evenly spaced, or if these are not all among them.
        """
        if self.is_even or abs(normal @ self.normal) < 0.9999:
            return None
        centre = self.grid.to_world((np.array(self.grid.size) - 1) * (0.5, 0.5, 0)) @ normal
        step_mm = normal @ self.grid.index_to_world[:3, 2]
        misses = np.abs((depths_mm[:, None] - centre) / step_mm - self.places)
        if misses.min(1).max(initial=0) > 0.1:
            return None
        nearest = misses.argmin(1)
        return np.sort(centre + step_mm * self.borders[nearest[:, None] + [0, 1]], axis=1)
