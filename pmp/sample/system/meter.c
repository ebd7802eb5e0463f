#include "sample/system/meter.h"

#include "base/hash.h"

static void choose_point(Meter *meter)
{
    int64_t point = (int64_t)(hash_next_random(&meter->random) % (uint64_t)meter->period);
    meter->to_point += meter->after_point + point;
    meter->after_point = meter->period - point;
}

void meter_start(Meter *meter, int64_t period, uint64_t seed)
{
    *meter = (Meter){.period = period, .random = hash_number(seed)};
    choose_point(meter);
}

uint64_t meter_run(Meter *meter, int64_t time)
{
    uint64_t samples = 0;
    for (meter->to_point -= time; meter->to_point < 0; choose_point(meter))
        samples++;
    return samples;
}
