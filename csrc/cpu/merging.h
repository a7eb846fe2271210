// Merging from the bottom up. core/clust/kernels/merging defines both kernels.

void coarsen(const CoarsenJob& job, int threads) {
    const Size width = job.width;
    std::int32_t* labels = job.labels;
    std::iota(labels, labels + job.rows, 0);
    std::vector<float> centers(job.x, job.x + job.rows * width), sizes(job.rows, 1);
    // The groups that each group's rows point to, as slices of `targets`.
    std::vector<std::int32_t> targets(job.neighbors, job.neighbors + job.rows * job.k), next;
    std::vector<Size> starts(job.rows + 1), next_starts;
    for (Size row = 0; row <= job.rows; ++row) starts[row] = row * job.k;
    std::vector<float> edges(targets.size());
    for (Size count = job.rows; count > job.count;) {
        const int crew = threads_for(0.1 * targets.size() * width, threads);
        parallel_blocks(count, 256, crew, [&](Size start, Size stop) {
            for (Size a = start; a < stop; ++a)
                for (Size edge = starts[a]; edge < starts[a + 1]; ++edge) {
                    const Size b = targets[edge];
                    edges[edge] = sizes[a] * sizes[b] / (sizes[a] + sizes[b]) *
                                  squared_distance(&centers[a * width], &centers[b * width], width);
                }
        });
        using Offer = std::pair<float, std::int32_t>;
        std::vector<Offer> best(count, {INF, -1}), order(count);
        for (std::int32_t a = 0; a < count; ++a)
            for (Size edge = starts[a]; edge < starts[a + 1]; ++edge)
                if (const std::int32_t b = targets[edge]; b != a) {
                    best[a] = std::min(best[a], {edges[edge], b});
                    best[b] = std::min(best[b], {edges[edge], a});
                }
        for (std::int32_t a = 0; a < count; ++a) order[a] = {best[a].first, a};
        std::sort(order.begin(), order.end());
        order.resize(std::max<Size>(1, count * 2 / 3));

        std::vector<std::array<std::int32_t, 3>> members(count);
        for (std::int32_t a = 0; a < count; ++a) members[a] = {a, -1, -1};
        Size left = count;
        for (const Offer& offer : order) {
            const std::int32_t a = offer.second, b = best[a].second;
            if (b < 0 || left == job.count) break;
            if (members[a][1] >= 0 || members[b][0] < 0 || members[b][2] >= 0) continue;
            members[b][members[b][1] < 0 ? 1 : 2] = a;
            members[a][0] = -1;
            sizes[b] += sizes[a];
            const float share = sizes[a] / sizes[b];
            float *to = &centers[b * width], *from = &centers[a * width];
            for (Size at = 0; at < width; ++at) to[at] += (from[at] - to[at]) * share;
            --left;
        }
        if (left == count) break;

        std::vector<std::int32_t> home(count), seen(left, -1);
        for (Size a = 0, place = 0; a < count; ++a) {
            if (members[a][0] < 0) continue;
            for (const std::int32_t member : members[a])
                if (member >= 0) home[member] = place;
            std::memmove(&centers[place * width], &centers[a * width], width * sizeof(float));
            sizes[place++] = sizes[a];
        }
        next.clear();
        next_starts.assign(1, 0);
        for (Size a = 0; a < count; ++a) {
            if (members[a][0] < 0) continue;
            seen[home[a]] = home[a];
            for (const std::int32_t member : members[a]) {
                if (member < 0) break;
                for (Size edge = starts[member]; edge < starts[member + 1]; ++edge)
                    if (const std::int32_t b = home[targets[edge]]; seen[b] != home[a]) {
                        seen[b] = home[a];
                        next.push_back(b);
                    }
            }
            next_starts.push_back(next.size());
        }
        targets.swap(next);
        starts.swap(next_starts);
        for (Size row = 0; row < job.rows; ++row) labels[row] = home[labels[row]];
        count = left;
    }
}

// log(x) for a normal x > 0, within 2e-7 times the larger of 1 and itself.
INLINE Floats logarithm(Floats x) {
    const Ints power = (Ints(x) - 0x3f3504f3) >> 23;
    const Floats near_one = Floats(Ints(x) - power * (1 << 23));
    const Floats r = (near_one - 1.f) / (near_one + 1.f), square = r * r;
    const Floats series = ((square * (2.f / 7) + 2.f / 5) * square + 2.f / 3) * square + 2.f;
    return to_floats(power) * 0.693147181f + r * series;
}

// The first place of the least of `length` values, a whole number of vectors.
INLINE Size least_at(const float* values, Size length) {
    Floats least = splat(INF);
    for (Size at = 0; at < length; at += LANES) least = lesser(least, load(values + at));
    least = splat(-largest(-least));
    for (Size at = 0; at < length; at += LANES)
        if (const std::uint64_t lanes = at_most(load(values + at), least))
            return at + __builtin_ctzll(lanes);
    return 0;
}

// Each group remembers its cheapest partner, so this takes about count^2 steps.
void agglomerate(const AgglomerateJob& job) {
    // An odd number of cache lines a row, so that a column spreads over the cache.
    const Size count = job.count, stride = (divide_up(count, 16) | 1) * 16;
    const auto padded = [&](const float* values, Size rows) {
        std::vector<float> copy(rows * stride, 1);
        for (Size row = 0; row < rows; ++row)
            std::copy_n(values + row * count, count, &copy[row * stride]);
        return copy;
    };
    std::vector<float> gaps = padded(job.gaps, count), links = padded(job.links, count);
    std::vector<float> lengths = padded(job.lengths, job.spanning ? count : 0);
    std::vector<float> sizes = padded(job.sizes, 1), volumes = padded(job.volumes, 1);
    std::vector<float> costs(count * stride), cheapest(stride, INF), barred(stride, INF);
    std::vector<std::int32_t> partners(count), branches(count), live(count);
    std::fill_n(barred.begin(), count, 0);
    std::iota(branches.begin(), branches.end(), 0);
    std::iota(live.begin(), live.end(), 0);

    const auto choose_partner = [&](Size a) {
        float* row = &costs[a * stride];
        for (Size at = 0; at < stride; at += LANES)
            store(row + at, load(row + at) + load(&barred[at]));
        partners[a] = least_at(row, stride);
        cheapest[a] = row[partners[a]];
    };
    const auto price = [&](Size a) {
        for (Size at = 0; at < stride; at += LANES) {
            const Size place = a * stride + at;
            const Floats size = load(&sizes[at]), link = load(&links[place]);
            const Floats gap = logarithm(load(&gaps[place]) + 1e-30f);
            const Floats even = job.balance * logarithm(size * sizes[a] / (size + sizes[a]));
            Floats linked = job.graph * (job.balance * logarithm(load(&volumes[at]) * volumes[a]) -
                                         logarithm(link + 1e-30f));
            if (job.spanning) linked += job.spanning * (load(&lengths[place]) + even);
            Floats cost = link > 0 ? linked : (job.graph + job.spanning) * (100.f + gap);
            cost += job.ward * (gap + even);
            const Floats smaller = lesser(size, splat(sizes[a]));
            if (job.stray) cost -= logarithm(lesser(1.f + job.stray / smaller, splat(10)));
            store(&costs[place], smaller < job.least ? cost - 1000.f : cost);
        }
        costs[a * stride + a] = INF;
        choose_partner(a);
    };

    for (Size a = 0; a < count; ++a) price(a);
    for (Size step = 0; step < count - 1; ++step) {
        const Size kept = least_at(cheapest.data(), stride), gone = partners[kept];
        if (barred[kept] || barred[gone] || kept == gone) throw NotFinite();
        const bool is_larger = sizes[kept] >= sizes[gone];
        job.merges[2 * step] = branches[is_larger ? kept : gone];
        job.merges[2 * step + 1] = branches[is_larger ? gone : kept];
        branches[kept] = count + step;
        barred[gone] = cheapest[gone] = INF;
        live.erase(std::lower_bound(live.begin(), live.end(), gone));
        const float share = sizes[gone] / (sizes[kept] + sizes[gone]);
        const float inner = share * gaps[kept * stride + gone];
        sizes[kept] += sizes[gone];
        volumes[kept] += volumes[gone];
        for (Size at = 0; at < stride; at += LANES) {
            const Size to = kept * stride + at, from = gone * stride + at;
            const Floats gap = (1 - share) * (load(&gaps[to]) - inner) + share * load(&gaps[from]);
            store(&gaps[to], greater(gap, splat(0)));
            store(&links[to], load(&links[to]) + load(&links[from]));
            if (job.spanning) store(&lengths[to], lesser(load(&lengths[to]), load(&lengths[from])));
        }
        price(kept);
        for (const Size other : live) {
            if (other == kept) continue;
            const Size to = other * stride + kept, from = kept * stride + other;
            gaps[to] = gaps[from];
            links[to] = links[from];
            costs[to] = costs[from];
            if (job.spanning) lengths[to] = lengths[from];
            if (costs[to] < cheapest[other]) {
                partners[other] = kept;
                cheapest[other] = costs[to];
            } else if (partners[other] == kept || partners[other] == gone) {
                choose_partner(other);
            }
        }
    }
}
