/* The rules of choice, on nodes made of fake plugins and a fake PCI bus. */
#include "backend/survey.h"
#include "base/log.h"
#include "config/text.h"
#include "fake_device.h"

#include "../base/testing.h"

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct fake_node {
    tenon_settings *settings;
    plugin_set *plugins;
    void *bus; /* a scratch folder */
    tenon_requirements needs;
    text_list assumed;
    backend_survey survey;
    tenon_error error;
    char log[4096];
} fake_node;

static void keep_line(void *context, tenon_log_level level, const char *line)
{
    fake_node *node = context;
    text_append(node->log, sizeof node->log, "%s%s\n",
                level == TENON_LOG_WARNING ? "warning: " : "", line);
}

static int create_node(void **state)
{
    fake_node *node = *state = test_calloc(1, sizeof *node);
    node->plugins = calloc(1, sizeof *node->plugins);
    log_set_sink(keep_line, node);
    return make_scratch_folder(&node->bus) ||
           settings_create(&node->settings, &node->error) != TENON_OK;
}

static int destroy_node(void **state)
{
    fake_node *node = *state;
    const int failed = remove_scratch_folder(&node->bus);
    log_set_sink(NULL, NULL);
    survey_free(&node->survey);
    plugin_set_free(node->plugins);
    settings_destroy(node->settings);
    test_free(node);
    return failed;
}

static void add_plugin(fake_node *node, const char *name, const char *const *options)
{
    for (; *options; options++) {
        char option[128];
        snprintf(option, sizeof option, "%s.%s", name, *options);
        assert_int_equal(settings_set_plugin_option(node->settings, option, "test", &node->error),
                         TENON_OK);
    }
    loaded_plugin **end = &node->plugins->first;
    while (*end)
        end = &(*end)->next;
    *end = calloc(1, sizeof **end);
    snprintf((*end)->name, sizeof(*end)->name, "%s", name);
    (*end)->ops = (tenon_backend){.options = fake_options, .device = &fake_device_ops};
    assert_int_equal(plugin_configure(*end, node->settings, &node->error), TENON_OK);
}

static void add_host(fake_node *node)
{
    add_plugin(node, "plain", OPTIONS("kind=host", "native=bfloat16 e4m3fn", "rank=5"));
}

static void add_pci_device(fake_node *node, const char *address, const char *class_code)
{
    write_file(node->bus, path_in(address, "class").text, class_code);
}

static void set(fake_node *node, const char *name, const char *value)
{
    assert_int_equal(settings_set(node->settings, name, value, "test", &node->error), TENON_OK);
}

/* "PLUGIN on DEVICE", or "nothing". */
static const char *choose(fake_node *node)
{
    static char choice[512];
    survey_free(&node->survey);
    node->log[0] = '\0';
    const survey_args args = {node->settings, node->plugins, &node->needs,
                              .assumed_devices = node->assumed, .pci_folder = node->bus};
    assert_int_equal(survey_run(&args, &node->survey, &node->error), TENON_OK);
    if (survey_conclude(&node->survey, &node->error) != TENON_OK)
        return "nothing";

    char label[DEVICE_LABEL_SIZE];
    device_label(&node->survey.choice->device, label);
    snprintf(choice, sizeof choice, "%s on %s", node->survey.choice->plugin->name, label);
    return choice;
}

static tenon_dtype cache_on(fake_node *node, const char *plugin, const char *request)
{
    set(node, "backend", plugin);
    set(node, "kv_cache_dtype", request);
    choose(node);
    return node->survey.choice ? node->survey.choice->requirements.cache_dtype : TENON_DTYPE_NONE;
}

static void fp8_is_the_devices_own_type(void **state)
{
    fake_node *node = *state;
    add_plugin(node, "both", OPTIONS("emulated=e4m3fn e4m3fnuz e5m2 e5m2fnuz"));
    add_plugin(node, "fnuz", OPTIONS("native=bfloat16 e4m3fnuz e5m2fnuz", "emulated=e4m3fn e5m2"));
    add_plugin(node, "fn", OPTIONS("native=bfloat16 e4m3fn"));
    assert_int_equal(cache_on(node, "both", "fp8"), TENON_DTYPE_FP8_E4M3FN);
    assert_int_equal(cache_on(node, "both", "fp8_e5m2"), TENON_DTYPE_FP8_E5M2);
    assert_int_equal(cache_on(node, "fnuz", "fp8_e4m3"), TENON_DTYPE_FP8_E4M3FNUZ);
    assert_int_equal(cache_on(node, "fnuz", "fp8_e5m2"), TENON_DTYPE_FP8_E5M2FNUZ);
    assert_int_equal(cache_on(node, "fnuz", "fp8_e4m3fn"), TENON_DTYPE_FP8_E4M3FN);
    assert_int_equal(cache_on(node, "fn", "fp8_e4m3fnuz"), TENON_DTYPE_NONE);
    ASSERT_MENTIONS(node->error.message, "fn on acme:0: no such cache type");

    assert_int_equal(cache_on(node, "fnuz", "auto"), TENON_DTYPE_BFLOAT16);
    node->needs.cache_dtype = TENON_DTYPE_FP8_E4M3FN;
    assert_int_equal(cache_on(node, "fnuz", "auto"), TENON_DTYPE_FP8_E4M3FNUZ);
    assert_int_equal(cache_on(node, "fnuz", "bfloat16"), TENON_DTYPE_BFLOAT16);
}

static void only_an_automatic_dtype_gives_way(void **state)
{
    fake_node *node = *state;
    add_plugin(node, "a", OPTIONS("native=float16 bfloat16"));
    node->needs.model_dtype = TENON_DTYPE_FLOAT16;
    assert_int_equal(cache_on(node, "a", "auto"), TENON_DTYPE_FLOAT16);
    assert_string_equal(node->log, "");

    node->needs.model_dtype = TENON_DTYPE_FLOAT32;
    assert_int_equal(cache_on(node, "a", "auto"), TENON_DTYPE_BFLOAT16);
    ASSERT_MENTIONS(node->log, "float32, and will compute in bfloat16");
    set(node, "dtype", "float32");
    assert_string_equal(choose(node), "nothing");
}

static void a_refusal_names_what_no_dtype_would_mend(void **state)
{
    fake_node *node = *state;
    add_plugin(node, "a", OPTIONS("native=bfloat16"));
    node->needs.model_dtype = TENON_DTYPE_FLOAT32;
    assert_int_equal(cache_on(node, "a", "fp8"), TENON_DTYPE_NONE);
    ASSERT_MENTIONS(node->error.message, "no such cache type");
}

static void support_beats_rank_and_an_accelerator_beats_the_host(void **state)
{
    fake_node *node = *state;
    set(node, "allow_cpu_fallback", "true");
    set(node, "kv_cache_dtype", "fp8");
    add_host(node);
    add_plugin(node, "soft", OPTIONS("emulated=e4m3fn", "rank=4"));
    assert_string_equal(choose(node), "soft on acme:0");
    add_plugin(node, "low", OPTIONS("native=bfloat16 e4m3fn", "rank=-1"));
    assert_string_equal(choose(node), "low on acme:0");
    add_plugin(node, "high", OPTIONS("native=bfloat16 e4m3fn", "rank=1"));
    assert_string_equal(choose(node), "high on acme:0");
    assert_string_equal(node->log, "");
}

static void a_native_device_wins_unless_another_is_pinned(void **state)
{
    fake_node *node = *state;
    add_host(node);
    add_plugin(node, "a", OPTIONS("architectures=122", "emulates_on=1"));
    assert_string_equal(choose(node), "a on acme:1");
    set(node, "device", "host");
    assert_string_equal(choose(node), "plain on host:0");
    set(node, "device", "acme:0");
    assert_string_equal(choose(node), "a on acme:0");

    set(node, "allow_cpu_fallback", "true");
    set(node, "require_native", "true");
    assert_string_equal(choose(node), "nothing");
    ASSERT_MENTIONS(node->error.message, "a on acme:0: require_native");
    set(node, "device", "acme:3");
    assert_string_equal(choose(node), "nothing");
    ASSERT_MENTIONS(node->error.message, "no device acme:3, only host:0, acme:0, acme:1, acme:2");
}

static void a_named_plugin_is_never_replaced(void **state)
{
    fake_node *node = *state;
    set(node, "allow_cpu_fallback", "true");
    add_host(node);
    add_plugin(node, "best", OPTIONS("native=bfloat16 e4m3fn", "rank=5"));
    add_plugin(node, "worst", OPTIONS("emulates_on=1"));
    set(node, "backend", "worst, best");
    assert_string_equal(choose(node), "worst on acme:0");

    set(node, "kv_cache_dtype", "fp8");
    assert_string_equal(choose(node), "best on acme:0");
    ASSERT_MENTIONS(node->log, "worst on acme:0: no such cache type");
    set(node, "backend", "worst");
    assert_string_equal(choose(node), "nothing");
    set(node, "backend", "bets");
    assert_string_equal(choose(node), "nothing");
    ASSERT_MENTIONS(node->error.message, "did you mean best?");
    set(node, "backend", "absent,plain");
    assert_string_equal(choose(node), "plain on host:0");
    ASSERT_MENTIONS(node->log, "no plugin absent");
}

static void a_warning_is_for_those_who_did_not_ask(void **state)
{
    fake_node *node = *state;
    add_plugin(node, "old", OPTIONS("warning=new is faster"));
    assert_string_equal(choose(node), "old on acme:0");
    assert_string_equal(node->log, "warning: old: new is faster\n");
    set(node, "backend", "old");
    assert_string_equal(choose(node), "old on acme:0");
    assert_string_equal(node->log, "");
}

static void expect_no_silent_fallback(fake_node *node, const char *cause)
{
    assert_string_equal(choose(node), "nothing");
    ASSERT_MENTIONS(node->error.message, cause);
    ASSERT_MENTIONS(node->error.message, "--allow-cpu-fallback");
    set(node, "backend", "plain");
    assert_string_equal(choose(node), "plain on host:0");

    set(node, "backend", "auto");
    set(node, "allow_cpu_fallback", "true");
    assert_string_equal(choose(node), "plain on host:0");
    ASSERT_MENTIONS(node->log, "warning: ");
    ASSERT_MENTIONS(node->log, cause);
}

static void a_device_with_a_problem_stops_the_host(void **state)
{
    add_host(*state);
    add_plugin(*state, "a", OPTIONS("problem=the driver is too old", "architectures=11111111"));
    expect_no_silent_fallback(*state, "a on acme:0: the driver is too old");
    assert_null(strstr(((fake_node *)*state)->log, "acme:1"));
}

static void a_refused_device_stops_the_host(void **state)
{
    add_host(*state);
    add_plugin(*state, "a", OPTIONS("native=bfloat16"));
    set(*state, "kv_cache_dtype", "fp8");
    expect_no_silent_fallback(*state, "no such cache type");
}

static void an_accelerator_without_a_plugin_stops_the_host(void **state)
{
    add_host(*state);
    add_pci_device(*state, "0000:00:02.0", "0x030000");
    assert_string_equal(choose(*state), "plain on host:0");
    add_pci_device(*state, "0000:3b:00.0", "0x030200");
    expect_no_silent_fallback(*state, "0000:3b:00.0");
}

static void a_plugin_that_sees_no_device_is_believed_over_the_bus(void **state)
{
    fake_node *node = *state;
    add_host(node);
    add_pci_device(node, "0000:3b:00.0", "0x120000");
    assert_string_equal(choose(node), "nothing");
    add_plugin(node, "a", OPTIONS("architectures="));
    assert_string_equal(choose(node), "plain on host:0");
    set(node, "backend", "a");
    assert_string_equal(choose(node), "nothing");
    ASSERT_MENTIONS(node->error.message, "libacme.so.1 is missing");
}

static void assumed_devices_replace_the_real_ones(void **state)
{
    fake_node *node = *state;
    add_host(node);
    add_plugin(node, "real", OPTIONS("rank=5"));
    add_plugin(node, "novel", OPTIONS("kind=npu", "architectures=", "emulates_on=1"));
    node->assumed = (text_list){(const char *[]){"npu:1", "npu:2"}, 2};
    assert_string_equal(choose(node), "novel on npu:1");
    node->assumed = (text_list){(const char *[]){"host"}, 1};
    assert_string_equal(choose(node), "plain on host:0");
    node->assumed = (text_list){(const char *[]){"unheard:1"}, 1};
    expect_no_silent_fallback(node, "novel on unheard:0: another kind of device");
}

static void the_models_needs_and_block_size_reach_the_plugin(void **state)
{
    fake_node *node = *state;
    add_plugin(node, "stiff", OPTIONS("blocks=fixed", "rank=1"));
    assert_string_equal(choose(node), "stiff on acme:0");
    assert_int_equal(node->survey.choice->requirements.block_size, 16);
    set(node, "block_size", "32");
    assert_string_equal(choose(node), "nothing");
    ASSERT_MENTIONS(node->error.message, "block_size of 16, not 32");
    add_plugin(node, "easy", OPTIONS("blocks=any"));
    assert_string_equal(choose(node), "easy on acme:0");
    assert_int_equal(node->survey.choice->requirements.block_size, 32);

    node->needs = (tenon_requirements){.features = TENON_FEATURE_ROUTED_FFN};
    assert_string_equal(choose(node), "nothing");
    node->needs = (tenon_requirements){.head_size = 33};
    assert_string_equal(choose(node), "nothing");
}

#define NODE_TEST(test) cmocka_unit_test_setup_teardown(test, create_node, destroy_node)

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(fp8_is_the_devices_own_type),
        NODE_TEST(only_an_automatic_dtype_gives_way),
        NODE_TEST(a_refusal_names_what_no_dtype_would_mend),
        NODE_TEST(support_beats_rank_and_an_accelerator_beats_the_host),
        NODE_TEST(a_native_device_wins_unless_another_is_pinned),
        NODE_TEST(a_named_plugin_is_never_replaced),
        NODE_TEST(a_warning_is_for_those_who_did_not_ask),
        NODE_TEST(a_device_with_a_problem_stops_the_host),
        NODE_TEST(a_refused_device_stops_the_host),
        NODE_TEST(an_accelerator_without_a_plugin_stops_the_host),
        NODE_TEST(a_plugin_that_sees_no_device_is_believed_over_the_bus),
        NODE_TEST(assumed_devices_replace_the_real_ones),
        NODE_TEST(the_models_needs_and_block_size_reach_the_plugin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
