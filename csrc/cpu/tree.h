// Rows made ready for a Euclidean search, and a tree that puts near rows in the same leaf.

// Scaled copies of the rows. Cosine distance is half the squared distance of unit rows; a row of
// zeros is sent along an extra axis, at a right angle to the rest.
struct Points {
    Size count, width, stride;
    Buffer<float> values;

    const float* operator[](Size row) const { return values + row * stride; }
};

// The largest magnitude in each row.
inline std::vector<float> row_peaks(const float* x, Size rows, Size width, int threads) {
    std::vector<float> peaks(rows);
    parallel_blocks(rows, 1024, threads_for(rows * width / 8, threads), [&](Size start, Size stop) {
        Floats poison{};
        for (Size row = start; row < stop; ++row) {
            Floats peak{};
            for (Size at = 0; at < width; at += LANES) {
                const Floats value = load_some(x + row * width + at, width - at);
                peak = greater(peak, magnitude(value));
                poison += value * 0;
            }
            peaks[row] = largest(peak);
        }
        require_finite(poison);
    });
    return peaks;
}

// Multiplies by `scale`, or by what gives unit length if that is 0.
inline Points prepare(const float* x, const std::vector<float>& peaks, Size width, bool extra_axis,
                      double scale, int threads) {
    const Size rows = peaks.size(), stride = padded(width + extra_axis);
    Points points{rows, width + extra_axis, stride, Buffer<float>(rows * stride)};
    parallel_blocks(rows, 512, threads_for(rows * stride / 3, threads), [&](Size start, Size stop) {
        for (Size row = start; row < stop; ++row) {
            float* to = points.values + row * stride;
            const float* from = x + row * width;
            const double factor = scale ? scale : peaks[row] ? 1.0 / peaks[row] : 0;
            store(to + stride - LANES, Floats{});
            for (Size at = 0; at < width; ++at) to[at] = from[at] * factor;
            if (scale) continue;
            if (!peaks[row]) to[width] = 1;
            const float inverse = 1 / std::sqrt(dot(to, to, stride));
            for (Size at = 0; at < stride; at += LANES) store(to + at, load(to + at) * inverse);
        }
    });
    return points;
}

// A range of leaves. Nodes are numbered in preorder.
struct Node {
    Size id, first, last;

    Size leaves() const { return last - first; }
    Node left() const { return {id + 1, first, first + leaves() / 2}; }
    Node right() const { return {id + leaves() / 2 * 2, first + leaves() / 2, last}; }
};

// Halves every node that can be halved.
inline std::vector<Node> children(const std::vector<Node>& nodes) {
    std::vector<Node> next;
    for (const Node& node : nodes) {
        if (node.leaves() > 1) next.insert(next.end(), {node.left(), node.right()});
        else next.push_back(node);
    }
    return next;
}

// Along which the rows `ids` spread most, judged from a sample: the best axis for narrow rows,
// whose boxes it keeps small, else a few steps towards the principal direction.
inline void find_direction(const Points& points, const int* ids, Size count, float* direction) {
    constexpr int SAMPLE = 32;
    const Size stride = points.stride;
    Buffer<float> sample(SAMPLE * stride), mean(stride, 0.f);
    for (int n = 0; n < SAMPLE; ++n)
        add_scaled(mean, 1.f / SAMPLE, points[ids[n * count / SAMPLE]], stride);
    std::fill_n(direction, stride, 0.f);
    for (int n = 0; n < SAMPLE; ++n)
        for (Size at = 0; at < stride; at += LANES) {
            const Floats value = load(points[ids[n * count / SAMPLE]] + at) - load(mean + at);
            store(sample + n * stride + at, value);
            store(direction + at, load(direction + at) + value * value);
        }
    const Size axis = std::max_element(direction, direction + points.width) - direction;
    std::fill_n(direction, stride, 0.f);
    direction[axis] = 1;
    for (int step = 0; points.width > 32 && step < 3; ++step) {
        float sides[SAMPLE];
        for (int n = 0; n < SAMPLE; ++n)
            sides[n] = std::copysign(1.f, dot(sample + n * stride, direction, stride));
        std::fill_n(direction, stride, 0.f);
        for (int n = 0; n < SAMPLE; ++n)
            add_scaled(direction, sides[n], sample + n * stride, stride);
    }
}

// Moves the `count` lowest of distinct keys to the front. Unlike std::nth_element, it does not
// branch on the keys.
inline void select_lowest(std::int64_t* keys, Size length, Size count) {
    for (int round = 0; length > 8 && round < 64; ++round) {
        const std::int64_t a = keys[length / 4], b = keys[length / 2], c = keys[length * 3 / 4];
        const std::int64_t pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
        Size below = 0;
        for (Size at = 0; at < length; ++at) {
            const std::int64_t key = keys[at];
            keys[at] = keys[below];
            keys[below] = key;
            below += key < pivot;
        }
        if (below > count) length = below;
        else keys += below, length -= below, count -= below;
    }
    std::nth_element(keys, keys + count, keys + length);
}

// The row in each slot, with -1 filling the last leaf. With `sort`, near rows come together.
inline std::vector<int> tree_order(const Points& points, bool sort, int threads) {
    const Size leaves = divide_up(points.count, LEAF);
    std::vector<int> ids(leaves * LEAF, -1);
    std::iota(ids.begin(), ids.begin() + points.count, 0);
    if (!sort) return ids;
    Buffer<std::int64_t> keys(points.count);
    auto split = [&](Node node) {
        if (node.leaves() == 1) return;
        const Size start = node.first * LEAF, stop = std::min(node.last * LEAF, points.count);
        Buffer<float> direction(points.stride);
        find_direction(points, &ids[start], stop - start, direction);
        for (Size slot = start; slot < stop; ++slot) {
            const float along = dot(points[ids[slot]], direction, points.stride);
            const std::int32_t bits = load<std::int32_t>(&along);
            keys[slot] = (bits < 0 ? bits ^ 0x7fffffff : bits) * (Size(1) << 32) + ids[slot];
        }
        select_lowest(keys + start, stop - start, node.left().leaves() * LEAF);
        for (Size slot = start; slot < stop; ++slot) ids[slot] = int(keys[slot]);
    };
    auto split_fully = [&](auto& self, Node node) -> void {
        split(node);
        if (node.leaves() > 2) self(self, node.left()), self(self, node.right());
    };
    threads = threads_for(points.count * (40 + points.stride / 4), threads);
    std::vector<Node> nodes{{0, 0, leaves}};
    for (; Size(nodes.size()) < std::min<Size>(threads, leaves); nodes = children(nodes))
        parallel_for(nodes.size(), threads, [&](Size n, int) { split(nodes[n]); });
    parallel_for(nodes.size(), threads, [&](Size n, int) { split_fully(split_fully, nodes[n]); });
    return ids;
}

// Coded rows in the order of `ids`, with the bounding box of every node.
template <class Number>
struct Tree {
    const Points& points;
    std::vector<int> ids;               // in a leaf, any -1 comes last
    std::vector<std::uint64_t> filled;  // a bit for each slot of a leaf that holds a row
    Coded<Number> coded;
    std::vector<int> lowest_id;  // by node
    Buffer<float> boxes;         // (nodes, 2, stride)

    Tree(const Points& points, std::vector<int> order, const float* origin, bool with_panels,
         int threads)
        : points(points), ids(std::move(order)), filled(ids.size() / LEAF),
          coded(ids.size(), points.width, with_panels),
          lowest_id(2 * filled.size(), std::numeric_limits<int>::max()),
          boxes(4 * filled.size() * points.stride) {
        const std::vector<Node> parts = split(4 * threads);
        parallel_for(parts.size(), threads_for(ids.size() * points.stride, threads),
                     [&](Size n, int) { encode(parts[n], origin, with_panels); });
        enclose(root());
    }

    Node root() const { return {0, 0, Size(filled.size())}; }
    float* low(Node node) const { return boxes + 2 * node.id * points.stride; }
    float* high(Node node) const { return low(node) + points.stride; }

    // At least `count` nodes that cover the tree, if it has that many leaves.
    std::vector<Node> split(Size count) const {
        std::vector<Node> nodes{root()};
        while (Size(nodes.size()) < std::min(count, root().leaves())) nodes = children(nodes);
        return nodes;
    }

private:
    void encode(Node node, const float* origin, bool with_panels) {
        if (node.leaves() > 1) {
            encode(node.left(), origin, with_panels);
            return encode(node.right(), origin, with_panels);
        }
        float *least = low(node), *most = high(node);
        std::fill_n(least, points.stride, INF);
        std::fill_n(most, points.stride, -INF);
        for (int column = 0; column < LEAF; ++column) {
            const Size slot = node.first * LEAF + column;
            const int id = ids[ids[slot] < 0 ? node.first * LEAF : slot];
            const float* row = points[id];
            lowest_id[node.id] = std::min(lowest_id[node.id], id);
            filled[node.first] |= std::uint64_t(ids[slot] >= 0) << column;
            coded.encode(slot, row, origin);
            for (Size at = 0, stride = points.stride; at < stride; at += LANES) {
                store(least + at, lesser(load(least + at), load(row + at)));
                store(most + at, greater(load(most + at), load(row + at)));
            }
        }
        if (with_panels) coded.fill_panel(node.first);
    }

    void enclose(Node node) {
        if (node.leaves() == 1) return;
        const Node left = node.left(), right = node.right();
        enclose(left);
        enclose(right);
        lowest_id[node.id] = std::min(lowest_id[left.id], lowest_id[right.id]);
        for (Size at = 0; at < points.stride; at += LANES) {
            store(low(node) + at, lesser(load(low(left) + at), load(low(right) + at)));
            store(high(node) + at, greater(load(high(left) + at), load(high(right) + at)));
        }
    }
};
