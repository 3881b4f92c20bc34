"""The time of every command, through every front end, as a ratio to a peer in the same run.

    python -m benchmarks.speed [--cpu] [ROW ...]

A ROW is a name such as `split/imagej`, or one half of it, such as `split` or `imagej`. The times
are those of the clock on the wall, so the machine should be idle. `--cpu` takes the processor time
of all processes instead. The peers need PyTorch, Java, the `dev` extra, and these packages in a
folder of their own:

    pip install --no-deps --target FOLDER cellpose==3.1.1.2 instanseg-torch==0.1.2 \\
        opencv-python-headless fastremap fill-voids natsort einops
    export PYTHONPATH=FOLDER

`python` and `imagej` are warm calls. `shell` is the whole command on one file, and `folder` on 2
and on 20 files, from starting Python to the last result. A peer is always timed warm and in memory,
so the ratios of those two include our start-up, reading and writing. Of Cellpose 3 and InstanSeg
only the networks are timed, with random weights: no search for the size, and no outlines.

The rows `slide` and `stack` are the shell's command in chunks, on two workers. `bbbc039` is a call
from Python on one image of that set, and `tiny-files` a folder of 40 and of 400, in one process.
"""
