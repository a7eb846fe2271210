// The bindings of clust.kernels._cpu. An array of another type or layout is refused, not copied.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <string>
#include <vector>

#include "api.h"
#include "levels.h"

namespace py = pybind11;

namespace clust {

void check_interrupt() {
    py::gil_scoped_acquire held;
    if (PyErr_CheckSignals()) throw py::error_already_set();
}

namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style>;
using Floats = Array<float>;

const std::vector<Level> levels = find_levels();
const Level* level = &levels.back();

template <class Function, class... Arguments>
void run(Function Kernels::* kernel, const Arguments&... arguments) {
    const Function function = level->second->*kernel;
    if (!function) throw py::value_error("The level " + level->first + " lacks this kernel.");
    py::gil_scoped_release released;
    function(arguments...);
}

template <class T>
const T* data_or_null(const std::optional<Array<T>>& array) {
    return array ? array->data() : nullptr;
}

py::tuple knn(Floats x, std::optional<Floats> queries, Size k, bool cosine, int threads) {
    const Size asked = (queries ? *queries : x).shape(0);
    Array<std::int32_t> indices({asked, k});
    Floats distances({asked, k});
    run(&Kernels::knn,
        KnnJob{x.data(), data_or_null(queries), x.shape(0), asked, x.shape(1), k, cosine,
               indices.mutable_data(), distances.mutable_data()},
        threads);
    return py::make_tuple(indices, distances);
}

py::tuple population(Floats x, Array<std::int32_t> neighbors, Array<std::int64_t> labels,
                     bool per_item, int threads) {
    const Size partitions = labels.shape(0), items = per_item ? x.shape(0) : 0;
    Array<double> silhouette(partitions), modularity(partitions);
    Floats samples({partitions, items});
    Array<std::int64_t> rivals({partitions, items});
    run(&Kernels::population,
        PopulationJob{x.data(), neighbors.data(), labels.data(), x.shape(0), x.shape(1),
                      neighbors.shape(1), partitions, silhouette.mutable_data(),
                      modularity.mutable_data(), per_item ? samples.mutable_data() : nullptr,
                      rivals.mutable_data()},
        threads);
    return per_item ? py::make_tuple(py::array(samples), py::array(rivals))
                    : py::make_tuple(py::array(silhouette), py::array(modularity));
}

Array<std::int32_t> coarsen(Floats x, Array<std::int32_t> neighbors, Size count, int threads) {
    Array<std::int32_t> labels(x.shape(0));
    run(&Kernels::coarsen,
        CoarsenJob{x.data(), neighbors.data(), x.shape(0), x.shape(1), neighbors.shape(1), count,
                   labels.mutable_data()},
        threads);
    return labels;
}

Floats layout(Floats positions, Array<std::int64_t> starts, Array<std::int32_t> targets,
              Floats weights, Size epochs, float repulsion, std::uint64_t first_draw, int threads) {
    Floats settled({positions.shape(0), positions.shape(1)});
    run(&Kernels::layout,
        LayoutJob{positions.data(), weights.data(), starts.data(), targets.data(),
                  positions.shape(0), positions.shape(1), epochs, repulsion, first_draw,
                  settled.mutable_data()},
        threads);
    return settled;
}

Array<std::int32_t> agglomerate(Floats gaps, Floats links, Floats lengths, Floats sizes,
                                Floats volumes, std::array<float, 6> linkage) {
    Array<std::int32_t> merges({Size(sizes.shape(0) - 1), Size(2)});
    const auto [ward, graph, spanning, balance, stray, least] = linkage;
    run(&Kernels::agglomerate,
        AgglomerateJob{gaps.data(), links.data(), lengths.data(), sizes.data(), volumes.data(),
                       sizes.shape(0), ward, graph, spanning, balance, stray, least,
                       merges.mutable_data()});
    return merges;
}

AttentionJob attention_job(const Floats& values, const Floats& source, const Floats& target,
                           const Array<std::int32_t>& neighbors, float slope) {
    return {values.data(),   source.data(),      target.data(),   neighbors.data(), target.shape(0),
            source.shape(0), neighbors.shape(1), values.shape(1), values.shape(2),  slope};
}

py::tuple attention_forward(Floats values, Floats source, Floats target,
                            Array<std::int32_t> neighbors, std::optional<Floats> bias, float slope,
                            int threads) {
    const AttentionJob job = attention_job(values, source, target, neighbors, slope);
    Floats out({job.targets, job.heads, job.width}), weights({job.targets, job.k, job.heads});
    run(&Kernels::attention_forward, job, data_or_null(bias), out.mutable_data(),
        weights.mutable_data(), threads);
    return py::make_tuple(out, weights);
}

py::tuple attention_backward(Floats values, Floats source, Floats target, Floats gradient,
                             Floats out, Floats weights, Array<std::int32_t> neighbors,
                             Array<std::int64_t> starts, Array<std::int64_t> edges, float slope,
                             int threads) {
    const AttentionJob job = attention_job(values, source, target, neighbors, slope);
    Floats d_values({job.sources, job.heads, job.width});
    Floats d_source({job.sources, job.heads}), d_target({job.targets, job.heads});
    run(&Kernels::attention_backward, job,
        AttentionGradients{gradient.data(), out.data(), weights.data(), starts.data(), edges.data(),
                           d_values.mutable_data(), d_source.mutable_data(),
                           d_target.mutable_data()},
        threads);
    return py::make_tuple(d_values, d_source, d_target);
}

template <class Score, auto KERNEL>
Floats sinkhorn(Array<Score> scores, Array<double> mass, double epsilon, Size iterations,
                double tolerance, int threads) {
    Floats codes({scores.shape(0), scores.shape(1)});
    run(KERNEL,
        SinkhornJob<Score>{scores.data(), mass.data(), scores.shape(0), scores.shape(1), iterations,
                           epsilon, tolerance, codes.mutable_data()},
        threads);
    return codes;
}

using Words = Array<std::int32_t>;

Int8Rows int8_weights(Words& codes, Floats& steps, Words& offsets, Size outputs, Size inputs) {
    return {codes.mutable_data(), steps.mutable_data(), offsets.mutable_data(), outputs, inputs};
}

void round_weights(Floats weight, Floats scale, Words codes, Floats steps, Words offsets) {
    run(&Kernels::round_weights, weight.data(), scale.data(),
        int8_weights(codes, steps, offsets, weight.shape(0), weight.shape(1)));
}

void int8_linear(Floats x, Floats scale, Words codes, Floats steps, Words offsets, Floats bias,
                 float epsilon, bool gelu, std::optional<Floats> residual,
                 std::optional<Floats> residual_scale, float residual_epsilon, Floats out) {
    run(&Kernels::int8_linear,
        LinearJob{x.data(), scale.data(), bias.data(), x.shape(0), epsilon, gelu,
                  data_or_null(residual), data_or_null(residual_scale), residual_epsilon,
                  out.mutable_data()},
        int8_weights(codes, steps, offsets, out.shape(1), x.shape(1)));
}

void pixel_linear(Array<std::uint8_t> x, Array<std::int16_t> weights, Floats steps, Floats out) {
    run(&Kernels::pixel_linear, PixelJob{x.data(), weights.data(), steps.data(), x.shape(0),
                                         x.shape(1), out.shape(1), out.mutable_data()});
}

void self_attention(Floats qkv, std::vector<Size> lengths, Size queries, Size heads, Floats out) {
    run(&Kernels::self_attention,
        SelfAttentionJob{qkv.data(), lengths.data(), Size(lengths.size()), queries, heads,
                         out.shape(1) / heads, out.mutable_data()});
}

template <class Result, class... Arguments>
void define(py::module_& module, const char* name, Result (*function)(Arguments...)) {
    module.def(name, function, (void(sizeof(Arguments)), py::arg().noconvert())...);
}

}  // namespace
}  // namespace clust

PYBIND11_MODULE(_cpu, module) {
    using namespace clust;
    py::register_local_exception<NotFinite>(module, "NotFinite");
    py::register_local_exception<OutOfRange>(module, "OutOfRange");
    module.def("level", [] { return level->first; });
    module.def("levels", [] {
        std::vector<std::string> names;
        for (const Level& each : levels) names.push_back(each.first);
        return names;
    });
    module.def("set_level", [](const std::string& name) {
        for (const Level& each : levels)
            if (each.first == name) return void(level = &each);
        throw py::value_error("This processor cannot run the level " + name + ".");
    });
    define(module, "knn", knn);
    define(module, "population", population);
    define(module, "layout", layout);
    define(module, "coarsen", coarsen);
    define(module, "agglomerate", agglomerate);
    define(module, "attention_forward", attention_forward);
    define(module, "attention_backward", attention_backward);
    define(module, "sinkhorn", sinkhorn<float, &Kernels::sinkhorn_float>);
    define(module, "sinkhorn", sinkhorn<double, &Kernels::sinkhorn_double>);
    define(module, "round_weights", round_weights);
    define(module, "int8_linear", int8_linear);
    define(module, "pixel_linear", pixel_linear);
    define(module, "self_attention", self_attention);
}
