"""Adding a matrix product to a sum, on any device."""

from itertools import product

from brevox.core.devices import DeviceArray, Size, current_device
from brevox.core.parallel import blocks

_TILE_SIDE = Size(cpu=2400, gpu=1 << 14)


def add_product(total: DeviceArray, left: DeviceArray, right: DeviceArray) -> None:
    """`total += left @ right` in tiles, since the whole product can fill gigabytes."""

    def add(tile: tuple[slice, ...]) -> None:
        total[tile] += left[tile[0]] @ right[:, tile[1]]

    tiles = product(*(blocks(length, _TILE_SIDE.now) for length in total.shape))
    list(current_device().map(add, tiles))
