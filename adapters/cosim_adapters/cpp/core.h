// What one epoch showed. The names and units are those of cosim's SchedAPI.
struct Observation {
    double peak_c, total_power_w;
    double frequency_ghz[kCores], ipc[kCores], utilisation[kCores];
    double dram_stall_s[kCores], dram_accesses[kCores];
    double core_dynamic_w[kCores], core_temperature_c[kCores];
    float bank_accesses[kBanks], bank_power_w[kBanks], bank_temperature_c[kBanks];
    bool active[kCores], low_power[kBanks];
};

struct Decision {
    int level[kCores];  // an index into kLevelsGhz
    bool low_power[kBanks];

    int mhz(int core) const { return int(kLevelsGhz[level[core]] * 1000 + 0.5); }
};

namespace detail {

typedef float Lanes __attribute__((vector_size(32), aligned(4), may_alias));  // eight at once
const int kTogether = kRows % 4 ? 1 : 4;

// Replaces the inputs of a few rows with their scores. The rows share each load of the weights.
// kParameters holds each layer in blocks of 16 outputs: their biases, then their weights by input.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 6
__attribute__((optimize("O3"), target_clones("fma", "default")))
#endif
static void forward(float (&values)[kTogether][kWidest]) {
    const Lanes *parameters = reinterpret_cast<const Lanes *>(kParameters), zero = {};
    for (int layer = 0; layer < kLayers; ++layer) {
        const int parts = (kWidths[layer + 1] + 15) / 16 * 2;
        Lanes outputs[kWidest / 8][kTogether];
        for (int part = 0; part < parts; part += 2, parameters += 2) {
            Lanes low[kTogether], high[kTogether];
            for (int row = 0; row < kTogether; ++row)
                low[row] = parameters[0], high[row] = parameters[1];
            for (int input = 0; input < kWidths[layer]; ++input) {
                parameters += 2;
                for (int row = 0; row < kTogether; ++row) {
                    low[row] += values[row][input] * parameters[0];
                    high[row] += values[row][input] * parameters[1];
                }
            }
            for (int row = 0; row < kTogether; ++row)
                outputs[part][row] = low[row], outputs[part + 1][row] = high[row];
        }
        for (int part = 0; part < parts; ++part)
            for (int row = 0; row < kTogether; ++row) {
                Lanes output = outputs[part][row];
                if (layer < kLayers - 1) {  // tanh*
                    const Lanes sum = output;
                    output = zero;
                    for (const auto &term : kTanhTerms) {
                        const Lanes top = zero + term[1], bottom = -top;
                        const Lanes raised = sum > bottom ? sum : bottom;
                        output += term[0] * (raised < top ? raised : top);
                    }
                }
                reinterpret_cast<Lanes *>(values[row])[part] = output;
            }
    }
}

// Without a branch, which the processor could not predict.
inline int first_highest(const float *values, int count) {
    int best = 0;
    float highest = values[0];
    for (int index = 1; index < count; ++index) {
        best += (values[index] > highest) * (index - best);
        highest = std::max(highest, values[index]);
    }
    return best;
}

// Each row of the state scores its cores' frequencies, then the memory actions, which add up.
// Sets the frequencies, and returns the memory action.
template <int width>
int choose(const float (&state)[kRows][width], Decision &decision) {
    const int row_cores = kCores / kRows;
    float values[kTogether][kWidest], memory_scores[kMemoryActions] = {};
    for (int first = 0; first < kRows; first += kTogether) {
        for (int row = 0; row < kTogether; ++row)
            std::copy_n(state[first + row], width, values[row]);
        forward(values);
        for (int row = 0; row < kTogether; ++row) {
            const float *scores = values[row];
            for (int core = 0; core < row_cores; ++core, scores += kLevels)
                decision.level[(first + row) * row_cores + core] = first_highest(scores, kLevels);
            for (int action = 0; action < kMemoryActions; ++action)
                memory_scores[action] += scores[action];
        }
    }
    return first_highest(memory_scores, kMemoryActions);
}

// In two chains, because each addition waits for the one before it.
inline double sum(const float *values, int count) {
    double even = 0, odd = count % 2 ? values[count - 1] : 0;
    for (int index = 1; index < count; index += 2) even += values[index - 1], odd += values[index];
    return even + odd;
}

inline double bounded(double value) {
    return std::min(std::max(value, -kStateBound), kStateBound);
}

// The layer of banks with the highest mean temperature, and that mean.
inline std::pair<int, double> hottest_layer(const Observation &seen) {
    std::pair<int, double> hottest(0, -HUGE_VAL);
    for (int layer = 0; layer < kBanks / kLayerBanks; ++layer) {
        const float *bank_c = seen.bank_temperature_c + layer * kLayerBanks;
        const double mean_c = sum(bank_c, kLayerBanks) / kLayerBanks;
        if (mean_c > hottest.second) hottest = std::make_pair(layer, mean_c);
    }
    return hottest;
}

// A curve is {low W, high W, midpoint K, steepness}.
inline double leakage_w(const double (&curve)[4], double temperature_c) {
    const double rise = std::pow((temperature_c + 273.15) / curve[2], curve[3]);
    return curve[1] + (curve[0] - curve[1]) / (1 + rise);
}
