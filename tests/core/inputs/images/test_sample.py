from clust.inputs.images.sample import sample_dataset, write_sample
from clust.inputs.reading import read_input


def test_the_written_sample_equals_the_one_in_memory(tmp_path):
    write_sample(tmp_path)
    sample, written = sample_dataset(), read_input(tmp_path, labels="folders")
    assert list(sample.names) == written.names
    assert (sample.truth == written.truth).all()
    assert sample.class_names == written.class_names
    crops = list(sample.items.read(lambda picture: picture.tobytes()))
    assert crops == list(written.items.read(lambda picture: picture.tobytes()))
    assert len(set(crops)) == 112
