struct NoBase {};

}  // namespace detail

// The policy itself. Call decide() once an epoch.
class Qutm {
public:
    explicit Qutm(double limit_c = kLimitC) : guard_(limit_c) {}

    Decision decide(const Observation &seen) {
        Decision decision = detail::propose(seen, guard_.shown_limit_c());
        if (kGuarded) guard_.overrule(seen, decision);
        return decision;
    }

private:
    detail::Guard guard_;
};

// What CoMeT's two policies share. CoMeT asks for frequencies first, and that makes the decision.
struct Controller {
    // Fills in all of an observation but frequency_ghz and active, which it may read.
    typedef std::function<void(Observation &)> Sensors;

    explicit Controller(Sensors sensors, double limit_c = kLimitC)
        : sense(std::move(sensors)), policy(limit_c), decision() {}

    Sensors sense;
    Qutm policy;
    Decision decision;
};

template <class Base = detail::NoBase>
class QutmDvfs : public Base {
public:
    explicit QutmDvfs(std::shared_ptr<Controller> controller) : controller_(controller) {}

    std::vector<int> getFrequencies(const std::vector<int> &oldFrequencies,
                                    const std::vector<bool> &activeCores) {
        if (oldFrequencies.size() != size_t(kCores) || activeCores.size() != size_t(kCores))
            throw std::invalid_argument("the 3QUTM policy was trained for another number of cores");
        Observation seen = {};
        for (int core = 0; core < kCores; ++core) {
            seen.frequency_ghz[core] = oldFrequencies[core] / 1000.0;
            seen.active[core] = activeCores[core];
        }
        controller_->sense(seen);
        controller_->decision = controller_->policy.decide(seen);
        std::vector<int> frequencies(kCores);
        for (int core = 0; core < kCores; ++core)
            frequencies[core] = controller_->decision.mhz(core);
        return frequencies;
    }

private:
    std::shared_ptr<Controller> controller_;
};

template <class Base = detail::NoBase>
class QutmDram : public Base {
public:
    explicit QutmDram(std::shared_ptr<Controller> controller) : controller_(controller) {}

    // CoMeT's modes: 0 is low power, and 1 normal.
    std::map<int, int> getNewBankModes(std::map<int, int> modes) {
        if (modes.size() != size_t(kBanks))
            throw std::invalid_argument("the 3QUTM policy was trained for another number of banks");
        for (int bank = 0; bank < kBanks; ++bank)
            modes[bank] = !controller_->decision.low_power[bank];
        return modes;
    }

private:
    std::shared_ptr<Controller> controller_;
};

// Sensors on CoMeT's PerformanceCounters and Sniper's StatsManager.
template <class Counters, class Stats>
class CometSensors {
public:
    CometSensors(const Counters *counters, Stats *stats) : counters_(counters), stats_(stats) {}

    void operator()(Observation &seen) {
        seen.peak_c = counters_->getPeakTemperature();
        if (seen.peak_c == -1)
            throw std::runtime_error("3QUTM has no temperatures: it needs -s memTherm_core");
        read_cores(seen);
        read_banks(seen);
    }

private:
    void read_cores(Observation &seen) {
        const char *cache = stats_->getMetricObject("L3", 0, "uncore-requests") ? "L3" : "L2";
        for (int core = 0; core < kCores; ++core) {
            const double ghz = seen.frequency_ghz[core];
            const double done = increase("performance_model", core, "instruction_count");
            const double cpi = counters_->getCPIOfCore(core);
            seen.ipc[core] = done / (ghz * 1e9 * kEpochS);
            if (cpi > 0) {
                seen.utilisation[core] = counters_->getUtilizationOfCore(core);
                seen.dram_stall_s[core] =
                    counters_->getCPIStackPartOfCore(core, "mem-dram") / cpi * kEpochS;
            }
            seen.dram_accesses[core] =
                increase(cache, core, "uncore-requests") + increase(cache, core, "evict-M");
            seen.core_dynamic_w[core] = counters_->getPowerOfCore(core);
            seen.core_temperature_c[core] = counters_->getTemperatureOfCore(core);
            const double share = (ghz - kLevelsGhz[0]) / (kLevelsGhz[kLevels - 1] - kLevelsGhz[0]);
            const double gain = kLeakageGains[0] + share * (kLeakageGains[1] - kLeakageGains[0]);
            const double leak_w = detail::leakage_w(kCoreLeakage, seen.core_temperature_c[core]);
            seen.total_power_w += seen.core_dynamic_w[core] + gain * leak_w;
        }
    }

    // The controllers count on time; only the division among banks is a window old.
    void read_banks(Observation &seen) {
        for (const std::string kind : {"read", "write"}) {
            const std::string window = "bank_" + kind + "_access_counter";
            double counts[kBanks], served = 0;
            for (int core = 0; core < kCores; ++core) served += increase("dram", core, kind + "s");
            for (int bank = 0; bank < kBanks; ++bank)
                counts[bank] =
                    value("dram", bank, window) + value("dram", bank, window + "_lowpower");
            const double total = std::accumulate(counts, counts + kBanks, 0.0);
            for (int bank = 0; bank < kBanks; ++bank)
                seen.bank_accesses[bank] += served * (total ? counts[bank] / total : 1.0 / kBanks);
        }
        for (int bank = 0; bank < kBanks; ++bank) {
            const bool asleep = seen.low_power[bank] = value("dram", bank, "bank_mode") == 0;
            const double bank_c = counters_->getTemperatureOfBank(bank);
            seen.bank_temperature_c[bank] = bank_c;
            seen.total_power_w += seen.bank_power_w[bank] =
                counters_->getPowerOfComponent("B_" + std::to_string(bank)) +
                (asleep ? kSleepingLeakage : 1) * detail::leakage_w(kBankLeakage, bank_c);
        }
        seen.total_power_w += kOtherPowerW;
    }

    double value(const char *object, int index, const std::string &metric) const {
        auto *counter = stats_->getMetricObject(object, index, metric.c_str());
        return counter ? counter->recordMetric() : 0;
    }

    double increase(const char *object, int index, const std::string &metric) {
        double &last = last_[std::make_pair(object + metric, index)];
        const double before = last;
        last = value(object, index, metric);
        return last - before;
    }

    const Counters *counters_;
    Stats *stats_;
    std::map<std::pair<std::string, int>, double> last_;
};

template <class Counters, class Stats>
std::shared_ptr<Controller> comet_controller(const Counters *counters, Stats *stats,
                                             double limit_c = kLimitC) {
    return std::make_shared<Controller>(CometSensors<Counters, Stats>(counters, stats), limit_c);
}
