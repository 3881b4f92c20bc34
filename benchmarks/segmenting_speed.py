"""`segment` beside ImageJ's Watershed on the true mask: `python -m benchmarks.segmenting_speed`."""

import time

import demarcate
from benchmarks import peers
from benchmarks.data import cell_images

if __name__ == "__main__":
    images = cell_images("bbbc039", "validation", "images")[::3]
    masks = [labels > 0 for labels in cell_images("bbbc039", "validation")[::3]]
    for model in (None, "fast"):
        ours, theirs = [], []
        for _ in range(3):
            start = time.perf_counter()
            for image in images:
                demarcate.segment(image, model=model)
            ours.append(time.perf_counter() - start)
            theirs.append(peers.watershed_seconds(masks))
        each, ratio = min(ours) / len(images), min(ours) / min(theirs)
        print(f"{model or 'default'}: {each:.2f} s an image, {ratio:.1f} times the Watershed")
