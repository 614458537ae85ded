#include "cli/probe/report.h"

#include "base/dtype.h"

#include <inttypes.h>

static void print_bytes(uint64_t bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < ARRAY_LENGTH(units); unit++)
        amount /= 1024;
    printf("%.4g %s", amount, units[unit]);
}

static void print_devices(const backend_survey *survey)
{
    puts("Devices");
    for (size_t i = 0; i < survey->count; i++) {
        if (!survey_is_new_device(survey, i))
            continue;
        const tenon_device_info *device = &survey->candidates[i].device;
        char label[DEVICE_LABEL_SIZE];
        device_label(device, label);
        printf("  %-12s %s", label, device->name);
        if (*device->architecture)
            printf(", %s", device->architecture);
        if (device->memory_bytes) {
            fputs(", ", stdout);
            print_bytes(device->memory_bytes);
        }
        putchar('\n');
    }
    if (*survey->driverless_device)
        printf("  %s, for which no plugin is installed\n", survey->driverless_device);
}

static void print_verdict(const backend_candidate *candidate)
{
    char label[DEVICE_LABEL_SIZE] = "no device";
    if (candidate->has_device)
        device_label(&candidate->device, label);
    printf("    %-10s %s", label, support_name(candidate->verdict.support));
    if (*candidate->verdict.reason)
        printf(": %s", candidate->verdict.reason);
    putchar('\n');
    if (candidate->veto)
        printf("    %-10s ruled out: %s\n", "", veto_reason(candidate->veto));
}

static void print_plugins(const backend_survey *survey)
{
    puts("\nPlugins");
    for (const loaded_plugin *plugin = survey->args.plugins->first; plugin; plugin = plugin->next) {
        if (plugin->is_broken) {
            printf("  %s\n    broken: %s\n", plugin->name, plugin->problem.message);
            continue;
        }
        printf("  %s %s, %s\n", plugin->name, plugin->ops.version, plugin->path);
        if (survey_preference(survey, plugin) == NOT_LISTED)
            puts("    not asked: the backend setting leaves it out");
        for (size_t i = 0; i < survey->count; i++)
            if (survey->candidates[i].plugin == plugin)
                print_verdict(&survey->candidates[i]);
    }
}

static void print_choice(const backend_candidate *choice)
{
    char label[DEVICE_LABEL_SIZE];
    device_label(&choice->device, label);
    printf("\nChoice\n  backend         %s (%s)\n", choice->plugin->name,
           support_name(choice->verdict.support));
    printf("  device          %s\n", label);
    printf("  dtype           %s\n", dtype_name(choice->requirements.model_dtype));
    printf("  kv_cache_dtype  %s\n", dtype_name(choice->requirements.cache_dtype));
    printf("  block_size      %" PRIu32 "\n", choice->requirements.block_size);
}

static void print_model(const model_sizes *model)
{
    printf("\nModel\n  architecture    %s\n", model->architecture);
    printf("  parameters      %" PRIu64 "\n  weights         ", model->parameter_count);
    print_bytes(model->weight_bytes);
    fputs("\n  cache           ", stdout);
    print_bytes(model->cache_bytes_per_token);
    fputs(" a token, ", stdout);
    print_bytes(model->cache_bytes_per_token * model->max_length);
    printf(" for a sequence of %" PRIu32 "\n", model->max_length);
}

void probe_print_text(const probe_report *report)
{
    print_devices(report->survey);
    print_plugins(report->survey);
    if (report->survey->choice)
        print_choice(report->survey->choice);
    if (report->model)
        print_model(report->model);
}
