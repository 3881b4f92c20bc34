// What .ci/package and .ci/windows run in an ImageJ that has nothing but the packaged jar.
run("Open Demo Images");
call("org.demarcate.Job.begin");
results = getDirectory("imagej") + "results";

selectImage("demo-mask");
run("Split Touching Objects...", "image=demo-image save=&results");
print("split: " + Overlay.size);
if (Overlay.size < 24) exit;

selectImage("demo-image");
run("Segment Cells...", "shape");
print("segment: " + Overlay.size);
if (Overlay.size < 24) exit;

model = getDirectory("imagej") + "mine.safetensors";
if (getArgument() == "train") run("Train on My Cells...", "steps=2 out=&model");
print("Every command has run.");
call("org.demarcate.Job.succeed");
