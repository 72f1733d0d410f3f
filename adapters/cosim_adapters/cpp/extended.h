// The extended form: a row for each core, of its own features and then the chip's.

inline double squashed(double value, double scale) {
    return 2 * value / (std::fabs(value) + scale);
}

inline void read_core(const Observation &seen, double limit_c, double miss_s, int core,
                      float *row) {
    const double ghz = seen.frequency_ghz[core], top_ghz = kLevelsGhz[kLevels - 1];
    const double computing = seen.utilisation[core] + 1e-3;
    const double kilocycles = computing * kEpochS * ghz * 1e6;
    const double stalled = seen.dram_stall_s[core] / kEpochS * kMissS / miss_s;
    const double memory_bound = stalled / (stalled + computing * ghz / top_ghz);
    const double over_k = seen.core_temperature_c[core] - limit_c;
    row[0] = 2 * ghz / top_ghz - 1;
    row[1] = seen.active[core] ? 1 : -1;
    row[2] = 2 * memory_bound - 0.5;
    row[3] = std::log(memory_bound + 0.003) / 2.5 + 1;
    row[4] = bounded(std::log(1 + seen.dram_accesses[core] / kilocycles) / 2 - 1);
    row[5] = bounded(seen.ipc[core] / computing - 1.5);
    row[6] = bounded(std::log(1 + seen.core_dynamic_w[core]) - 1);
    row[7] = bounded((over_k + 8) / 8);
    row[8] = squashed(over_k + 1, 2);
}

inline void read_chip(const Observation &seen, double limit_c, float *chip) {
    const float *bank_c = seen.bank_temperature_c;
    const double *core_c = seen.core_temperature_c;
    const double hottest_bank_c = bank_c[first_highest(bank_c, kBanks)];
    const double sleeping = std::accumulate(seen.low_power, seen.low_power + kBanks, 0);
    chip[0] = squashed(hottest_bank_c - limit_c + 0.7, 1);
    chip[1] = squashed(hottest_bank_c - limit_c + 2, 5);
    chip[2] = squashed(hottest_layer(seen).second - limit_c + 1, 3);
    chip[3] = bounded((sum(bank_c, kBanks) / kBanks - limit_c + 5) / 5);
    chip[4] = squashed(*std::max_element(core_c, core_c + kCores) - limit_c + 1, 3);
    chip[5] = 2 * std::sqrt(sleeping / kBanks) - 1;
    chip[6] = bounded(std::log((seen.total_power_w + 10) / 60));
    chip[7] = bounded((limit_c - 70) / 10);
    chip[8] = seen.total_power_w == 0;  // no epoch has been seen yet
}

// Hottest first, with allowances for a bank's layer and its accesses. Ties go to the first.
inline void sleep_most_urgent(const Observation &seen, int count, bool *asleep) {
    const float *accesses = seen.bank_accesses;
    const double mean = sum(accesses, kBanks) / kBanks;
    const double access_k = kAccessK / (mean + 1e3 * kEpochS);
    float urgency_k[kBanks], ranked_k[kBanks];
    for (int bank = 0; bank < kBanks; ++bank)
        ranked_k[bank] = urgency_k[bank] = seen.bank_temperature_c[bank] -
                                           kLayerK * (bank / kLayerBanks) -
                                           access_k * accesses[bank];
    std::nth_element(ranked_k, ranked_k + kBanks - count, ranked_k + kBanks);
    const float last_k = ranked_k[kBanks - count];
    for (int bank = 0; bank < kBanks; ++bank) count -= asleep[bank] = urgency_k[bank] > last_k;
    for (int bank = 0; bank < kBanks && count > 0; ++bank)
        if (urgency_k[bank] == last_k) asleep[bank] = true, --count;
}

inline Decision propose(const Observation &seen, double limit_c) {
    float to_sleepers[kBanks];
    for (int bank = 0; bank < kBanks; ++bank)
        to_sleepers[bank] = seen.bank_accesses[bank] * seen.low_power[bank];
    const double accesses = 1 + sum(seen.bank_accesses, kBanks);
    const double asleep_share = sum(to_sleepers, kBanks) / accesses;
    const double near_board_share = (0.25 + sum(seen.bank_accesses, (kBanks + 3) / 4)) / accesses;

    float state[kCores][kCoreFeatures + kChipFeatures], *chip = state[0] + kCoreFeatures;
    for (int core = 0; core < kCores; ++core)
        read_core(seen, limit_c, kMissS + kWakeS * asleep_share, core, state[core]);
    chip[0] = 2 * std::sqrt(asleep_share) - 1;
    chip[1] = 2 * std::sqrt(near_board_share) - 1;
    read_chip(seen, limit_c, chip + 2);
    for (int feature = 0; feature < kAveraged; ++feature) {
        double total = 0;
        for (const auto &row : state) total += row[feature];
        chip[kChipFeatures - kAveraged + feature] = total / kCores;
    }
    for (int core = 1; core < kCores; ++core)
        std::copy_n(chip, kChipFeatures, state[core] + kCoreFeatures);

    Decision decision = {};
    if (const int count = (kSleepingOf128[choose(state, decision)] * kBanks + 127) / 128)
        sleep_most_urgent(seen, count, decision.low_power);
    return decision;
}
