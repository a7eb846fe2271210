// Holds every level that the processor runs to plain loops. It needs no Python, so that
// .ci/platforms can run it for another system under an emulator. It prints the levels' names.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "levels.h"
#include "runtime.h"

using namespace clust;
using Values = std::vector<float>;

void clust::check_interrupt() {}

Values drawn(Size count, float spread = 1) {
    static std::mt19937 generator;
    Values values(count);
    for (float& value : values) value = std::normal_distribution<float>(0, spread)(generator);
    return values;
}

void expect(const char* what, double found, double expected, double error) {
    if (std::abs(found - expected) <= error) return;
    std::printf("%s gives %g, not %g\n", what, found, expected);
    std::exit(1);
}

Values normalised(const float* row, Size width) {
    double mean = 0, variance = 0;
    for (Size at = 0; at < width; ++at) mean += row[at] / width;
    for (Size at = 0; at < width; ++at) variance += std::pow(row[at] - mean, 2) / width;
    Values normed(width);
    for (Size at = 0; at < width; ++at) normed[at] = (row[at] - mean) / std::sqrt(variance);
    return normed;
}

void check_linear(const Kernels& kernels, Size rows, Size inputs, Size outputs) {
    const Size width = inputs + ROTATION_GROUP, slots = outputs + OUTPUT_MULTIPLE;
    const Values weight = drawn(outputs * inputs, 1 / std::sqrt(inputs)), bias = drawn(slots);
    const Values x = drawn(rows * inputs, 3), residual = drawn(rows * outputs),
                 kept = drawn(outputs);
    Values scale(width), steps(slots), out(rows * outputs);
    std::fill_n(scale.begin(), inputs, 1);
    std::vector<std::int32_t> codes(slots * width), offsets(slots * width);
    const Int8Rows rounded{codes.data(), steps.data(), offsets.data(), outputs, inputs};
    kernels.round_weights(weight.data(), scale.data(), rounded);
    kernels.int8_linear({x.data(), scale.data(), bias.data(), rows, 1e-9f, true, residual.data(),
                         kept.data(), 1e-9f, out.data()},
                        rounded);
    for (Size row = 0; row < rows; ++row) {
        const Values in = normalised(&x[row * inputs], inputs);
        const Values added = normalised(&residual[row * outputs], outputs);
        for (Size o = 0; o < outputs; ++o) {
            double y = bias[o] + added[o] * kept[o];
            for (Size i = 0; i < inputs; ++i) y += in[i] * weight[o * inputs + i];
            expect("int8_linear", out[row * outputs + o], y * std::erfc(-y / std::sqrt(2)) / 2,
                   0.07);
        }
    }
}

void check_pixels(const Kernels& kernels, Size rows, Size inputs, Size outputs) {
    std::vector<std::uint8_t> x(rows * inputs);
    std::vector<std::int16_t> weights((inputs + 1) * PIXEL_OUTPUTS);
    std::generate(x.begin(), x.end(), std::rand);
    std::generate_n(weights.begin(), inputs * PIXEL_OUTPUTS, std::rand);
    Values steps(PIXEL_OUTPUTS, 1), out(rows * outputs);
    kernels.pixel_linear(
        {x.data(), weights.data(), steps.data(), rows, inputs, outputs, out.data()});
    for (Size at = 0; at < rows * outputs; ++at) {
        int total = 0;
        for (Size i = 0; i < inputs; ++i)
            total += x[at / outputs * inputs + i] * weights[i * PIXEL_OUTPUTS + at % outputs];
        expect("pixel_linear", out[at], float(total), 0);
    }
}

void check_attention(const Kernels& kernels, std::vector<Size> lengths, Size heads, Size width) {
    Size tokens = 0, first = 0;
    for (Size length : lengths) tokens += length;
    const Size all = heads * width;
    const Values qkv = drawn(tokens * 3 * all);
    Values out(tokens * all);
    kernels.self_attention(
        {qkv.data(), lengths.data(), Size(lengths.size()), tokens, heads, width, out.data()});
    for (Size length : lengths) {
        for (Size at = first * all; at < (first + length) * all; at += width) {
            const float* query = &qkv[at / all * 3 * all + at % all];
            std::vector<double> sums(width + 1);
            for (Size token = first; token < first + length; ++token) {
                const float* key = &qkv[(token * 3 + 1) * all + at % all];
                double score = 0;
                for (Size c = 0; c < width; ++c) score += query[c] * key[c] / std::sqrt(width);
                for (Size c = 0; c <= width; ++c)
                    sums[c] += std::exp(score) * (c < width ? key[all + c] : 1);
            }
            for (Size c = 0; c < width; ++c)
                expect("self_attention", out[at + c], sums[c] / sums[width], 0.05);
        }
        first += length;
    }
}

// On several threads.
void check_knn(const Kernels& kernels, Size rows, Size width) {
    const Values x = drawn(rows * width);
    std::vector<std::int32_t> nearest(rows);
    Values distances(rows);
    kernels.knn({x.data(), nullptr, rows, rows, width, 1, false, nearest.data(), distances.data()},
                3);
    for (Size row = 0; row < rows; row += 7) {
        std::vector<double> squares(rows);
        for (Size at = 0; at < rows * width; ++at)
            squares[at / width] += std::pow(x[at] - x[row * width + at % width], 2);
        squares[row] = INFINITY;
        const auto least = std::min_element(squares.begin(), squares.end());
        expect("knn", nearest[row], least - squares.begin(), 0);
        expect("knn's distance", distances[row], std::sqrt(*least), 1e-4);
    }
}

void check_refusal(const Kernels& kernels) {
    const Size one = 1;
    float qkv[] = {1, NAN, 1}, out;
    try {
        kernels.self_attention({qkv, &one, 1, 1, 1, 1, &out});
        expect("NaN", out, NAN, 0);
    } catch (const NotFinite&) {
    }
}

int main() {
    for (const auto& [name, kernels] : find_levels()) {
        check_knn(*kernels, 900, 3);
        check_knn(*kernels, 700, 50);
        if (kernels->int8_linear) {
            for (Size rows : {1, 6, 37}) check_linear(*kernels, rows, 45, 71);
            check_linear(*kernels, 19, 384, 96);
            check_pixels(*kernels, 7, 27, 39);
            check_attention(*kernels, {257}, 2, 64);
            check_attention(*kernels, {12, 1, 37, 8}, 3, 21);
            check_refusal(*kernels);
        }
        std::printf("%s ", name.c_str());
    }
}
