"""`demarcate demo`: the main job on simulated nuclei."""

from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def demo(
    *,
    out: Annotated[Path, Parameter(help="The folder for the images and results.")] = Path(
        "demarcate-demo"
    ),
) -> int:
    """Split simulated clumps of nuclei, and make a before-and-after picture."""
    from demarcate.catalogue import SPLIT
    from demarcate.cli.runs import execute
    from demarcate.demo import demo_scene
    from demarcate.geometry.clumps import find_clumps
    from demarcate.io.guard import Destination
    from demarcate.io.preview import draw, encode_picture, side_by_side
    from demarcate.io.read import read_image
    from demarcate.io.write import encode_image
    from demarcate.run.options import RunOptions
    from demarcate.splitting.options import SplitOptions

    scene = demo_scene()
    folder = Destination(out, [], overwrite=False, option="")
    files = {f"{each.name}.tif": partial(encode_image, each) for each in (scene.mask, scene.image)}
    folder.write(files)
    mask, image = (out / name for name in files)
    print("Splitting simulated nuclei. The first run compiles the code, which takes a while.")
    results = out / "results"
    status = execute(SPLIT, [mask], results, SplitOptions(image=str(image)), RunOptions())
    if status:
        return status
    before = find_clumps(scene.truth > 0).labels()
    after = read_image(results / "labels" / mask.name).pixels[0, 0, 0]
    panels = [draw(labels, scene.image.pixels[0, 0]) for labels in (before, after)]
    picture = out / "before-and-after.png"
    folder.write({picture.name: partial(encode_picture, side_by_side(panels))})
    print(f"{before.max()} clumps became {after.max()} objects; {scene.truth.max()} were drawn.")
    print(f"Before and after: {picture.resolve()}")
    return 0
