#!/usr/bin/env python3
"""Runs an ONNX network that upscales or denoises on a picture of any size, in fixed memory.

The network takes and gives [1, 3, height, width], with values from 0 to 1.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import clfuse

BAR = 40


def show(task: str, done: int, total: int) -> None:
    filled = BAR * (done + 1) // total
    end = "\n" if done + 1 == total else ""
    print(f"\r{task:9} [{'#' * filled:{BAR}}] {done + 1}/{total}", end=end, file=sys.stderr)


def upscale(options: argparse.Namespace) -> None:
    picture = ImageOps.exif_transpose(Image.open(options.source)).convert("RGB")
    x = np.asarray(picture, np.float32).transpose(2, 0, 1)[None] / 255
    session = clfuse.InferenceSession(
        options.network, dtype=options.dtype, max_memory=options.mib << 20, progress=show
    )
    y = session.run(None, {session.get_inputs()[0].name: x})[0]
    pixels = np.rint(255 * y[0].clip(0, 1)).astype(np.uint8).transpose(1, 2, 0)
    Image.fromarray(pixels).save(options.result)
    print(f"{options.result}: {session.context.stats()['peak_bytes'] >> 20} MiB on the device")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", type=Path)
    parser.add_argument("source", type=Path, help="a PNG or JPEG")
    parser.add_argument("result", type=Path)
    parser.add_argument("--mib", type=int, default=256, help="the cap on device memory")
    parser.add_argument("--dtype", help="such as f16")
    try:
        upscale(parser.parse_args())
    except (OSError, ValueError, clfuse.Error) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
