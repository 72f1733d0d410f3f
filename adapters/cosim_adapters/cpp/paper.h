// The paper's form: one row of classes and temperatures, and its memory actions.
const int kHotSpot = 0, kHotLayer = 1;
const int kClassActionCount = sizeof kClassActions / sizeof kClassActions[0];

template <class Number, int count>
int class_of(const Number (&boundaries)[count], Number value) {
    int exceeded = 0;
    for (Number boundary : boundaries) exceeded += value > boundary;
    return exceeded;
}

// The class as a share of the highest.
template <class Number, int count>
float scaled_class(const Number (&boundaries)[count], Number value) {
    return double(class_of(boundaries, value)) / count;
}

// A bank and those that share a face with it.
inline void sleep_around(int bank, bool *asleep) {
    const int axes[] = {1, kColumns, kLayerBanks, kBanks};
    asleep[bank] = true;
    for (int axis = 0; axis < 3; ++axis)
        for (int step : {-axes[axis], axes[axis]}) {
            const int place = bank % axes[axis + 1] + step;
            if (0 <= place && place < axes[axis + 1]) asleep[bank + step] = true;
        }
}

// Layer by layer from the board; of the last layer, the hottest.
inline void sleep_in_class(const Observation &seen, int access_class, int count, bool *asleep) {
    const float *bank_c = seen.bank_temperature_c;
    const int end = std::min(kCandidateLayers * kLayerBanks, +kBanks);
    for (int first = 0; first < end && count > 0; first += kLayerBanks) {
        for (int bank = first; bank < first + kLayerBanks; ++bank)
            count -= asleep[bank] =
                class_of(kAccessBounds, seen.bank_accesses[bank]) == access_class;
        for (int excess = -count; excess > 0; --excess) {
            int coolest = first;
            for (int bank = first; bank < first + kLayerBanks; ++bank)
                if (asleep[bank] && (!asleep[coolest] || bank_c[bank] <= bank_c[coolest]))
                    coolest = bank;
            asleep[coolest] = false;
        }
    }
}

inline Decision propose(const Observation &seen, double limit_c) {
    const std::pair<int, double> layer = hottest_layer(seen);
    float state[1][3 * kCores + 3 + kBanks], *row = state[0];
    for (int core = 0; core < kCores; ++core) {
        row[core] = class_of(kIpcBounds, seen.ipc[core]);
        row[kCores + core] = seen.frequency_ghz[core] / kLevelsGhz[kLevels - 1];
        row[2 * kCores + core] = scaled_class(kUtilisationBounds, seen.utilisation[core]);
    }
    row += 3 * kCores;
    *row++ = bounded((seen.peak_c - limit_c) / kComfortGapK);
    *row++ = bounded((layer.second - limit_c) / kComfortGapK);
    *row++ = bounded(seen.total_power_w / kPowerScaleW);
    for (float accesses : seen.bank_accesses) *row++ = scaled_class(kAccessBounds, accesses);

    Decision decision = {};
    const int action = choose(state, decision);
    if (action == kHotSpot)
        sleep_around(first_highest(seen.bank_temperature_c, kBanks), decision.low_power);
    else if (action == kHotLayer)
        std::fill_n(decision.low_power + layer.first * kLayerBanks, kLayerBanks, true);
    else if (action - 2 < kClassActionCount)
        sleep_in_class(seen, kClassActions[action - 2][0], kClassActions[action - 2][1],
                       decision.low_power);
    return decision;
}
