// A backstop for bursts. It assumes that any core may next work as hard, and any bank be as busy,
// as the worst of late, overrules what would then pass the limit, and lowers the limit that the
// network is shown.
class Guard {
public:
    explicit Guard(double limit_c)
        : limit_c_(limit_c), shown_limit_c_(limit_c),
          awake_leakage_w_(leakage_w(kBankLeakage, limit_c)) {
        std::fill_n(previous_c_, kBanks, HUGE_VALF);
    }

    double shown_limit_c() const { return shown_limit_c_; }

    void overrule(const Observation &seen, Decision &decision) {
        hold_cores(seen, decision.level);
        hold_banks(seen, decision.low_power);
        if (seen.peak_c > limit_c_) {
            std::fill_n(decision.level, kCores, 0);
            std::fill_n(decision.low_power, kBanks, true);
        }
    }

private:
    void hold_cores(const Observation &seen, int *levels) {
        double &worst = worst_w_per_weight_ *= kForgetting;
        for (int core = 0; core < kCores; ++core) {
            int level = kLevels - 1;
            while (level > 0 && kLevelsGhz[level] > seen.frequency_ghz[core] + 1e-6) --level;
            worst = std::max(worst, seen.core_dynamic_w[core] / kLevelWeights[level]);
        }
        for (int core = 0; core < kCores; ++core) {
            const double room_k = limit_c_ - kClearanceK - seen.core_temperature_c[core];
            const double allowed_w = seen.core_dynamic_w[core] + room_k / kCoreKPerW;
            int &level = levels[core];
            while (level > 0 && worst * kLevelWeights[level] > allowed_w) --level;
        }
    }

    void hold_banks(const Observation &seen, bool *asleep) {
        worst_accesses_ = std::max(worst_accesses_ * kForgetting, demand(seen));
        const double awake_w = awake_leakage_w_ + kAccessW * worst_accesses_;
        double burst_peak_c = seen.peak_c;
        for (int bank = 0; bank < kBanks; ++bank) {
            const float bank_c = seen.bank_temperature_c[bank];
            const double k_per_w = kBankKPerW[bank];
            const double rise_k = kMomentum * std::max(bank_c - previous_c_[bank], 0.0f) +
                                  k_per_w * (awake_w - seen.bank_power_w[bank]);
            const double burst_k =
                k_per_w * kAccessW * (worst_accesses_ - seen.bank_accesses[bank]);
            burst_peak_c = std::max(burst_peak_c, bank_c + burst_k * !asleep[bank]);
            asleep[bank] |= bank_c + rise_k > limit_c_ - kClearanceK;
            previous_c_[bank] = bank_c;
        }
        const double aim_c = limit_c_ - std::max(burst_peak_c - seen.peak_c - kPolicyMarginK, 0.0);
        shown_limit_c_ += kFollow * (aim_c - shown_limit_c_);
    }

    // The busiest bank's accesses, with what sleeping banks may have held back.
    static double demand(const Observation &seen) {
        const float *accesses = seen.bank_accesses;
        const bool sleeping = std::accumulate(seen.low_power, seen.low_power + kBanks, 0) > 0;
        double unstalled = 1;
        for (int core = 0; sleeping && core < kCores; ++core) {
            const double flowing = 1 - kWakingShare * seen.dram_stall_s[core] / kEpochS;
            unstalled += seen.dram_accesses[core] / std::max(flowing, 1 - kWakingShare);
        }
        const double total = 1 + sum(accesses, kBanks);
        return accesses[first_highest(accesses, kBanks)] *
               std::max(std::min(unstalled, kMostAccesses) / total, 1.0);
    }

    double limit_c_, shown_limit_c_, awake_leakage_w_;
    double worst_w_per_weight_ = kFirstWPerWeight, worst_accesses_ = 0;
    float previous_c_[kBanks];
};
