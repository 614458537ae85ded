/* config.json and generation_config.json. Their arithmetic is judged in tests/model. */
#include "../base/testing.h"
#include "base/log.h"
#include "checkpoint/generation_config.h"
#include "checkpoint/model_config.h"

#define LLAMA3 "'rope_type':'llama3','factor':8,'low_freq_factor':1,'high_freq_factor':4"
#define QUANTIZED(fields) "'quantization_config':{" fields "}"
#define GROUP(fields) QUANTIZED("'config_groups':{'g':{" fields "}}")
#define OPT "'model_type':'opt','ffn_dim':64"
#define GPT2 "'model_type':'gpt2','n_layer':2,'n_embd':64,'n_head':1"
#define MOE                                                                                        \
    "'model_type':'qwen2_moe','num_experts':4,'num_experts_per_tok':2,'moe_intermediate_size':64," \
    "'shared_expert_intermediate_size':96"

/* A later key replaces an earlier one, so `fields` can change anything. */
static void write_config(const char *folder, const char *fields)
{
    char text[1024];
    snprintf(text, sizeof text,
             "{'model_type':'llama','num_hidden_layers':3,'hidden_size':2048,'vocab_size':1000,"
             "'intermediate_size':512,'num_attention_heads':32%s%s}",
             *fields ? "," : "", fields);
    write_file(folder, "config.json", requote(text));
}

static model_config config_with(const char *folder, const char *fields)
{
    model_config config;
    tenon_error error;
    write_config(folder, fields);
    if (model_config_read(folder, &config, &error) != TENON_OK)
        fail_msg("%s", error.message);
    return config;
}

static void absent_keys_take_the_family_default(void **state)
{
    const model_config llama = config_with(*state, "");
    assert_string_equal(llama.architecture, "LlamaForCausalLM");
    assert_int_equal(llama.dtype, TENON_DTYPE_FLOAT32);
    assert_int_equal(llama.kv_heads, 32);
    assert_int_equal(llama.head_size, 64);
    assert_int_equal(llama.max_length, 2048);
    assert_false(llama.tied_embeddings || llama.qkv_bias || llama.window);

    const model_config mistral = config_with(*state, "'model_type':'mistral'");
    assert_int_equal(mistral.kv_heads, 8);
    assert_int_equal(mistral.window, 4096);
    assert_int_equal(config_with(*state, "'model_type':'qwen3'").head_size, 128);
}

static void null_is_not_absent(void **state)
{
    const model_config config =
        config_with(*state, "'model_type':'mistral','sliding_window':null,'head_dim':null,"
                            "'num_key_value_heads':null,'quantization_config':null");
    assert_int_equal(config.window, 0);
    assert_int_equal(config.head_size, 64);
    assert_int_equal(config.kv_heads, 32);
}

static void the_class_name_decides_in_any_case(void **state)
{
    assert_true(config_with(*state, "'architectures':['Qwen2ForCausalLM']").qkv_bias);
    assert_string_equal(config_with(*state, "'architectures':['LLaMAForCausalLM']").architecture,
                        "LlamaForCausalLM");
}

static void dtype_beats_torch_dtype(void **state)
{
    assert_int_equal(config_with(*state, "'torch_dtype':'float16'").dtype, TENON_DTYPE_FLOAT16);
    assert_int_equal(config_with(*state, "'dtype':'bfloat16','torch_dtype':'float16'").dtype,
                     TENON_DTYPE_BFLOAT16);
}

static void a_window_that_no_layer_uses_is_none(void **state)
{
    static const char *const configs[] = {
        "'sliding_window':16",
        "'model_type':'qwen2','sliding_window':16,'max_window_layers':0",
        "'model_type':'qwen2','sliding_window':16,'max_window_layers':3,'use_sliding_window':true",
        "'model_type':'mistral','layer_types':['full_attention','full_attention','full_attention']",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(configs); i++)
        assert_int_equal(config_with(*state, configs[i]).window, 0);
}

static void every_spelling_of_a_rope_agrees(void **state)
{
    static const char *const spellings[] = {
        "'rope_parameters':{'rope_theta':5e5," LLAMA3 "}",
        "'rope_theta':2,'rope_scaling':{},'rope_parameters':{'rope_theta':5e5," LLAMA3 "}",
        "'rope_theta':5e5,'rope_scaling':{" LLAMA3 "},'rope_parameters':{'rope_type':'default'}",
        "'rope_theta':5e5,'rope_scaling':{'type':'linear'," LLAMA3 "}",
        "'rope_parameters':{'full_attention':{'rope_theta':5e5," LLAMA3 "}}",
    };
    const model_config plain = config_with(*state, "'rope_theta':5e5");
    const model_config scaled = config_with(*state, "'rope_theta':5e5,'rope_scaling':{" LLAMA3 "}");
    assert_true(scaled.rope_frequencies[0] == 1);
    assert_true(scaled.rope_frequencies[31] == plain.rope_frequencies[31] / 8);
    for (size_t i = 0; i < ARRAY_LENGTH(spellings); i++) {
        const model_config config = config_with(*state, spellings[i]);
        assert_memory_equal(config.rope_frequencies, scaled.rope_frequencies, 32 * sizeof(float));
    }
}

static void scaling_extends_the_length(void **state)
{
    static const struct {
        const char *fields;
        uint32_t max_length;
    } cases[] = {
        {"'rope_scaling':{'type':'linear','factor':4}", 8192},
        {"'rope_scaling':{'type':'yarn','factor':4,'original_max_position_embeddings':2048}", 8192},
        {"'rope_scaling':{'type':'yarn','factor':4,'original_max_position_embeddings':512}", 2048},
        {"'rope_scaling':{" LLAMA3 "}", 2048},
        {"'rope_scaling':{'type':'linear','factor':1e30}", MODEL_MAX_LENGTH},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        assert_int_equal(config_with(*state, cases[i].fields).max_length, cases[i].max_length);
}

static void only_layers_that_exist_widen_the_ffn(void **state)
{
    const model_config routed = config_with(*state, MOE);
    const model_config mixed = config_with(*state, MOE ",'mlp_only_layers':[1,7]");
    assert_int_equal(model_config_widest_ffn(&routed), 96);
    assert_int_equal(model_config_widest_ffn(&mixed), 512);
    assert_memory_equal(mixed.experts.routed, ((bool[]){true, false, true}), 3);
    assert_int_equal(config_with(*state, MOE ",'decoder_sparse_step':4").experts.count, 0);
}

static void refusals_name_the_cause(void **state)
{
    static const struct {
        const char *fields, *phrase;
    } cases[] = {
        {"'architectures':['GemmaForCausalLM']", "\"GemmaForCausalLM\" is not supported"},
        {"'architectures':['LlamaForSequenceClassification']", "one of LlamaForCausalLM, Mistral"},
        {"'architectures':[]", "must be a list"},
        {"'model_type':'gpt_neox'", "\"gpt_neox\" is not supported"},
        {"'model_type':null", "neither \"architectures\" nor \"model_type\""},
        {"'quantization_config':{'quant_method':'bitsandbytes'}", "bitsandbytes is not supported"},
        {QUANTIZED("'quant_method':'gptq','bits':3"), "\"bits\": 3 is not supported"},
        {QUANTIZED("'bits':4,'checkpoint_format':'marlin'"), "the gptq or gptq_v2 layout"},
        {QUANTIZED("'bits':4,'is_marlin_format':true"), "the gptq or gptq_v2 layout"},
        {QUANTIZED("'bits':4,'group_size':-2"), "\"group_size\" must be a whole number"},
        {QUANTIZED("'quant_method':'awq','version':'gemv'"), "AWQ's gemm layout"},
        {QUANTIZED("'quant_method':'fp8','activation_scheme':'x'"), "static or dynamic"},
        {QUANTIZED("'quant_method':'fp8','weight_block_size':[128]"), "must be two sizes"},
        {QUANTIZED("'quant_algo':'NVFP4'"), "\"quant_algo\": NVFP4 is not supported"},
        {QUANTIZED("'config_groups':{},'format':'int-quantized'"), "int-quantized is not"},
        {QUANTIZED("'config_groups':{},'sparsity_config':{'format':'sparse-24'}"), "sparse-24"},
        {QUANTIZED("'config_groups':{},'transform_config':{'config_groups':{}}"), "no transforms"},
        {QUANTIZED("'config_groups':{},'kv_cache_scheme':{'type':'int'}"), "an FP8 cache"},
        {GROUP("'weights':{'type':'float','num_bits':4}"), "\"num_bits\": 4 is not"},
        {GROUP("'weights':{'type':'codebook','num_bits':4}"), "codebook is not"},
        {GROUP("'weights':{'strategy':'tensor_group'}"), "tensor_group is not"},
        {GROUP("'weights':{'num_bits':4},'input_activations':{'type':'float'}"), "W4A16"},
        {OPT ",'do_layer_norm_before':false", "\"do_layer_norm_before\": false is not"},
        {OPT ",'word_embed_proj_dim':512", "\"word_embed_proj_dim\" of 512 is not"},
        {OPT ",'activation_function':'silu'", "is relu, gelu or gelu_new"},
        {GPT2 ",'scale_attn_by_inverse_layer_idx':true", "in which it is false"},
        {"'model_type':'mixtral'", "\"num_experts\" is missing"},
        {MOE ",'num_experts_per_tok':5", "\"num_experts_per_tok\" must be from 1 to 4"},
        {MOE ",'mlp_only_layers':['0']", "a list of layer numbers"},
        {MOE ",'use_sliding_window':true", "list them in \"layer_types\""},
        {"'compression_config':{}", "16-bit checkpoint"},
        {"'hidden_act':'gelu'", "\"gelu\" is not supported"},
        {"'torch_dtype':'int8'", "\"torch_dtype\" must be float32, float16 or bfloat16"},
        {"'vocab_size':null", "\"vocab_size\" is missing"},
        {"'hidden_size':'2048'", "\"hidden_size\" must be a whole number"},
        {"'num_attention_heads':0", "\"num_attention_heads\" must be from 1"},
        {"'num_hidden_layers':513", "from 1 to 512"},
        {"'num_key_value_heads':5", "(5) must divide"},
        {"'head_dim':63", "RoPE needs an even one"},
        {"'head_dim':514", "\"head_dim\" must be from 1 to 512"},
        {"'rms_norm_eps':-1", "\"rms_norm_eps\" must be from 0 to 1"},
        {"'mlp_bias':1", "\"mlp_bias\" must be true or false"},
        {"'layer_types':['full_attention']", "each of the 3 layers"},
        {"'layer_types':['linear_attention',null,3]", "\"linear_attention\" is not supported"},
        {"'layer_types':['full_attention','sliding_attention','full_attention']", "layer 1"},
        {"'rope_scaling':{'type':'dynamic','factor':2}", "\"dynamic\" is not supported"},
        {"'rope_scaling':{'factor':2}", "\"factor\" but no \"rope_type\""},
        {"'rope_scaling':{'type':'linear'}", "needs \"factor\""},
        {"'rope_scaling':{" LLAMA3 ",'low_freq_factor':5}", "at least \"low_freq_factor\""},
        {"'rope_scaling':'yarn'", "must be an object"},
        {"'rope_scaling':{'type':'linear','factor':1e-45}", "range of float32"},
        {"'rope_scaling':{'type':'yarn','factor':2,'attention_factor':1e39}", "range of float32"},
        {"'rope_theta':1", "must be above 1"},
        {"'rope_theta':NaN", "finite number"},
        {"'partial_rotary_factor':0.5", "rotates whole heads"},
        {"'model_type':'mistral','rope_parameters':{'full_attention':{'rope_theta':9},"
         "'sliding_attention':{}},'layer_types':['sliding_attention','full_attention',"
         "'full_attention']",
         "differ between layer types"},
        {"oops", "line 1 is not valid JSON"},
    };
    model_config config;
    tenon_error error;
    assert_int_equal(model_config_read(*state, &config, &error), TENON_ERROR_IO);
    ASSERT_MENTIONS(error.message, "has no config.json");
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        write_config(*state, cases[i].fields);
        if (model_config_read(*state, &config, &error) == TENON_OK)
            fail_msg("accepted %s", cases[i].fields);
        ASSERT_MENTIONS(error.message, "/config.json:");
        ASSERT_MENTIONS(error.message, cases[i].phrase);
    }
}

static tenon_status read_generation(const char *folder, const char *fields,
                                    generation_config *config, tenon_error *error)
{
    char text[512];
    snprintf(text, sizeof text, "{%s}", fields);
    write_file(folder, "generation_config.json", requote(text));
    return generation_config_read(folder, 1000, config, error);
}

static void generation_is_neutral_without_its_file(void **state)
{
    generation_config config;
    tenon_error error;
    write_config(*state, "'eos_token_id':2");
    assert_int_equal(generation_config_read(*state, 1000, &config, &error), TENON_OK);
    assert_true(config.temperature == 1 && config.top_p == 1 && config.repetition_penalty == 1);
    assert_true(config.min_p == 0 && config.top_k == 0 && config.max_new_tokens == 0);
    assert_int_equal(config.eos_count, 1);
    assert_int_equal(config.eos_tokens[0], 2);
}

static void generation_defaults_and_end_tokens_are_read(void **state)
{
    generation_config config;
    tenon_error error;
    write_config(*state, "'eos_token_id':[2,7]");
    assert_int_equal(read_generation(*state,
                                     "'eos_token_id':[7,9,-1,1000],'temperature':0.5,'top_k':20,"
                                     "'top_p':0.75,'min_p':0.125,'repetition_penalty':1.25,"
                                     "'max_new_tokens':64",
                                     &config, &error),
                     TENON_OK);
    assert_true(config.temperature == 0.5F && config.top_p == 0.75F && config.min_p == 0.125F);
    assert_true(config.repetition_penalty == 1.25F && config.top_k == 20);
    assert_int_equal(config.max_new_tokens, 64);
    assert_int_equal(config.eos_count, 3);
    assert_memory_equal(config.eos_tokens, ((int32_t[]){7, 9, 2}), 3 * sizeof(int32_t));

    assert_int_equal(
        read_generation(*state, "'do_sample':false,'temperature':0.5,'top_k':-1", &config, &error),
        TENON_OK);
    assert_true(config.temperature == 0 && config.top_k == 0);
}

static void bad_generation_defaults_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"'eos_token_id':'</s>'", "\"eos_token_id\" must be a token id"},
        {"'temperature':-1", "\"temperature\" must be from 0"},
        {"'top_p':1.5", "\"top_p\" must be"},
        {"'top_k':2.5", "\"top_k\" must be a whole number"},
        {"'repetition_penalty':0", "\"repetition_penalty\" must be"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        generation_config config;
        tenon_error error;
        assert_int_equal(read_generation(*state, cases[i][0], &config, &error),
                         TENON_ERROR_INVALID);
        ASSERT_MENTIONS(error.message, "/generation_config.json:");
        ASSERT_MENTIONS(error.message, cases[i][1]);
    }
}

static void keep_line(void *context, tenon_log_level level, const char *line)
{
    (void)level;
    tenon_error_format(context, "%s", line);
}

static void generation_keys_that_are_not_applied_give_a_notice(void **state)
{
    generation_config config;
    tenon_error error, logged = {""};
    log_set_sink(keep_line, &logged);
    assert_int_equal(read_generation(*state, "'num_beams':1", &config, &error), TENON_OK);
    assert_string_equal(logged.message, "");
    assert_int_equal(read_generation(*state, "'num_beams':4", &config, &error), TENON_OK);
    log_set_sink(NULL, NULL);
    ASSERT_MENTIONS(logged.message, "\"num_beams\", which Tenon does not apply");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(absent_keys_take_the_family_default),
        TEST_IN_FOLDER(null_is_not_absent),
        TEST_IN_FOLDER(the_class_name_decides_in_any_case),
        TEST_IN_FOLDER(dtype_beats_torch_dtype),
        TEST_IN_FOLDER(a_window_that_no_layer_uses_is_none),
        TEST_IN_FOLDER(every_spelling_of_a_rope_agrees),
        TEST_IN_FOLDER(scaling_extends_the_length),
        TEST_IN_FOLDER(only_layers_that_exist_widen_the_ffn),
        TEST_IN_FOLDER(refusals_name_the_cause),
        TEST_IN_FOLDER(generation_is_neutral_without_its_file),
        TEST_IN_FOLDER(generation_defaults_and_end_tokens_are_read),
        TEST_IN_FOLDER(bad_generation_defaults_are_named),
        TEST_IN_FOLDER(generation_keys_that_are_not_applied_give_a_notice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
