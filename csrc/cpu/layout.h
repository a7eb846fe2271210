// The graph layout's epochs. core/clust/kernels/layout defines the kernel.

// WIDTH is that of the points, or 0 for any.
template <Size WIDTH>
void move_points(const LayoutJob& job, const float* old, float* moved, Size epoch, Size first,
                 Size stop) {
    const Size width = WIDTH ? WIDTH : job.width;
    const float rate = 1 - float(epoch) / job.epochs;
    std::conditional_t<WIDTH != 0, std::array<float, WIDTH>, std::vector<float>> point{};
    if constexpr (!WIDTH) point.resize(width);
    const auto act = [&](Size other, bool pushes) {
        const float* target = old + other * width;
        float square = 0;
        for (Size at = 0; at < width; ++at)
            square += (point[at] - target[at]) * (point[at] - target[at]);
        const float step = pushes ? rate * job.repulsion / ((0.02f + square) * (1 + 2 * square))
                                  : -rate * std::min(0.5f, 2 / (1 + 2 * square));
        for (Size at = 0; at < width; ++at) point[at] += step * (point[at] - target[at]);
    };
    for (Size item = first; item < stop; ++item) {
        std::copy_n(old + item * width, width, point.begin());
        std::uint64_t state = (job.first_draw + epoch * job.rows + item) * 0x9E3779B97F4A7C15u;
        for (Size edge = job.starts[item]; edge < job.starts[item + 1]; ++edge) {
            const double weight = job.weights[edge];
            if (Size((epoch + 1) * weight + 0.5) == Size(epoch * weight + 0.5)) continue;
            act(job.targets[edge], false);
            for (int push = 0; push < 2; ++push) {
                state = state * 6364136223846793005u + 1442695040888963407u;
                if (const Size other = (state >> 32) * job.rows >> 32; other != item)
                    act(other, true);
            }
        }
        std::copy_n(point.begin(), width, moved + item * width);
    }
}

void layout(const LayoutJob& job, int threads) {
    std::vector<float> old(job.positions, job.positions + job.rows * job.width), moved(old.size());
    const int crew = threads_for(10.0 * job.starts[job.rows], threads);
    const auto move = job.width == 2 ? move_points<2> : move_points<0>;
    for (Size epoch = 0; epoch < job.epochs; ++epoch) {
        parallel_blocks(job.rows, 256, crew, [&](Size first, Size stop) {
            move(job, old.data(), moved.data(), epoch, first, stop);
        });
        old.swap(moved);
    }
    std::copy(old.begin(), old.end(), job.settled);
}
