// Splits one mask with no display, and writes the results to the folder "results" beside it.
// Unlike most macros, it ends with a non-zero status if anything goes wrong. ImageJ itself ends
// with 0 when there is no such macro, so test for that first:
//
//   test -f Server_Job.ijm && fiji --headless -macro Server_Job.ijm /data/mask.tif || echo "failed"

run("Close All");  // with no display, ImageJ reads its menus only when the first command is run
List.setCommands;
if (List.get("Split Touching Objects...") == "") {
    print("Demarcate is not installed in this ImageJ.");
    call("java.lang.System.exit", 1);
}
call("org.demarcate.Job.begin");

path = getArgument();
target = File.getDirectory(path) + "results";
open(path);
run("Split Touching Objects...", "save=&target");
print(path + ": " + Overlay.size + " outlines");

call("org.demarcate.Job.succeed");
