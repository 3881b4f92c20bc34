from demarcate import Model, segment


def test_methods_give_the_values_that_were_used(shell, folder, picture):
    assert shell("segment", "images", "--min-size", 7.5, "--out", "out")[0] == 0
    methods = (folder / "out" / "methods.txt").read_text("utf-8")
    assert f"diameter {segment(picture).diameter:g} pixel, found from the images" in methods
    assert "min_size 7.5" in methods and Model.load().digest[:16] in methods
    assert "no corrections" in methods and "Winter" not in methods
    assert shell("split", "labels", "--method", "pr", "--out", "split")[0] == 0
    methods = (folder / "split" / "methods.txt").read_text("utf-8")
    assert "Winter" in methods and "model" not in methods.splitlines()[0]


def test_methods_name_a_model_of_the_users(shell, folder):
    shipped = Model.load()
    description = shipped.description.model_copy(update={"learned_from": ("80 cells of mine",)})
    (mine := Model(shipped.weights, description)).save("mine")
    assert shell("segment", "images", "--model", "mine", "--out", "out")[0] == 0
    methods = (folder / "out" / "methods.txt").read_text("utf-8")
    assert mine.digest[:16] in methods and "80 cells of mine" in methods
