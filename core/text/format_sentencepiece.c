/* tokenizer.model, SentencePiece's own file, as Llama 2 and Vicuna ship it. */
#include "text/component.h"
#include "text/formats.h"
#include "text/protobuf.h"

/* Field numbers and values of sentencepiece_model.proto. */
enum {
    MODEL_PIECE = 1,
    MODEL_TRAINER = 2,
    MODEL_NORMALIZER = 3,
    PIECE_TEXT = 1,
    PIECE_SCORE = 2,
    PIECE_TYPE = 3,
    TRAINER_MODEL_TYPE = 3,
    TRAINER_SPACE_AS_SUFFIX = 24,
    TRAINER_BYTE_FALLBACK = 35,
    NORMALIZER_CHARACTER_MAP = 2,
    NORMALIZER_ADD_PREFIX = 3,
    NORMALIZER_REMOVE_EXTRA_SPACES = 4,

    MODEL_TYPE_BPE = 2,
    TYPE_NORMAL = 1,
    TYPE_UNKNOWN = 2,
    TYPE_CONTROL = 3,
    TYPE_USER_DEFINED = 4,
};

#define SPACE_MARK "\"\\u2581\""
#define DECODER(last)                                                                              \
    "\"decoder\": {\"type\": \"Sequence\", \"decoders\": ["                                        \
    "{\"type\": \"Replace\", \"pattern\": {\"String\": " SPACE_MARK "}, \"content\": \" \"},"      \
    "{\"type\": \"ByteFallback\"}, {\"type\": \"Fuse\"}" last "]}"
#define STRIP ", {\"type\": \"Strip\", \"content\": \" \", \"start\": 1}"
#define METASPACE(scheme)                                                                          \
    "\"pre_tokenizer\": {\"type\": \"Metaspace\", \"replacement\": " SPACE_MARK                    \
    ", \"split\": false, \"prepend_scheme\": \"" scheme "\"}"

static const char never_prefixed[] = "{" METASPACE("never") "," DECODER("") "}";
static const char first_prefixed[] = "{" METASPACE("first") "," DECODER(STRIP) "}";
/* What transformers calls legacy: SentencePiece itself, run on each text between added tokens. */
static const char always_prefixed[] =
    "{\"normalizer\": {\"type\": \"Prepend\", \"prepend\": " SPACE_MARK
    "}," METASPACE("never") "," DECODER(STRIP) "}";

typedef struct model_options {
    bool is_bpe, byte_fallback, add_prefix;
    bool rewrites_text; /* in ways that Tenon does not */
    bool removes_spaces;
} model_options;

typedef struct piece {
    text_span text;
    uint32_t score_bits;
    uint64_t type;
} piece;

static tenon_status read_piece(text_span message, piece *result, tenon_error *error)
{
    *result = (piece){.text = span_of(""), .type = TYPE_NORMAL};
    for (protobuf_field field; message.length;) {
        TENON_TRY(protobuf_next(&message, &field, error));
        if (field.number == PIECE_TEXT)
            result->text = field.bytes;
        else if (field.number == PIECE_SCORE)
            result->score_bits = (uint32_t)field.value;
        else if (field.number == PIECE_TYPE)
            result->type = field.value;
    }
    return TENON_OK;
}

static tenon_status read_options(protobuf_field spec, model_options *options, tenon_error *error)
{
    const bool trainer = spec.number == MODEL_TRAINER, normalizer = spec.number == MODEL_NORMALIZER;
    for (protobuf_field field; (trainer || normalizer) && spec.bytes.length;) {
        TENON_TRY(protobuf_next(&spec.bytes, &field, error));
        if (trainer && field.number == TRAINER_MODEL_TYPE)
            options->is_bpe = field.value == MODEL_TYPE_BPE;
        else if (trainer && field.number == TRAINER_BYTE_FALLBACK)
            options->byte_fallback = field.value;
        else if (field.number == (trainer ? TRAINER_SPACE_AS_SUFFIX : NORMALIZER_CHARACTER_MAP))
            options->rewrites_text |= field.value != 0;
        else if (normalizer && field.number == NORMALIZER_ADD_PREFIX)
            options->add_prefix = field.value;
        else if (normalizer && field.number == NORMALIZER_REMOVE_EXTRA_SPACES)
            options->removes_spaces = field.value;
    }
    return TENON_OK;
}

static tenon_status add_token(tokenizer *self, text_span message, uint32_t id, tenon_error *error)
{
    piece next;
    TENON_TRY(read_piece(message, &next, error));
    if (next.type == TYPE_UNKNOWN)
        self->model.unknown_id = id;
    if (next.type < TYPE_UNKNOWN || next.type > TYPE_USER_DEFINED)
        return vocabulary_add(&self->model.vocabulary, next.text, id, error);
    const added_token token = {.id = id, .special = next.type != TYPE_USER_DEFINED};
    return added_tokens_add(&self->added, next.text, token, error);
}

/* Falls as the score rises, by the way that IEEE 754 orders its bits. */
static uint32_t rank_of(uint32_t score_bits)
{
    const uint32_t sign = UINT32_C(1) << 31;
    return score_bits & sign ? score_bits : sign - score_bits;
}

/* The file lists no merges: any two neighbours that spell a piece merge, the best score first. */
static tenon_status derive_merges(bpe_model *model, text_span file, tenon_error *error)
{
    TENON_TRY(bpe_reserve_merges(model, model->vocabulary.spellings.length, error));
    for (protobuf_field field; file.length;) {
        TENON_TRY(protobuf_next(&file, &field, error));
        if (field.number != MODEL_PIECE)
            continue;
        piece next;
        TENON_TRY(read_piece(field.bytes, &next, error));
        for (size_t cut = 1; next.type == TYPE_NORMAL && cut < next.text.length; cut++)
            bpe_add_merge(model, next.text, cut, rank_of(next.score_bits));
    }
    return TENON_OK;
}

static tenon_status read_pipeline(tokenizer *self, model_options options, const json_object *config,
                                  tenon_error *error)
{
    if (!options.is_bpe)
        return component_refuse("a SentencePiece model of this type", "the type BPE", error);
    if (options.rewrites_text || options.removes_spaces)
        return component_refuse("SentencePiece's normalization", "the rule \"identity\"", error);
    bool legacy = false;
    TENON_TRY(json_read_bool(config, "legacy", &legacy, error));
    TENON_TRY(json_read_bool(config, "add_prefix_space", &options.add_prefix, error));
    const char *prefixed = legacy ? always_prefixed : first_prefixed;
    return pipeline_parse(self, options.add_prefix ? prefixed : never_prefixed, error);
}

static tenon_status read_file(tokenizer *self, text_span file, const char *folder,
                              const json_object *config, tenon_error *error)
{
    (void)folder;
    model_options options = {.add_prefix = true, .removes_spaces = true};
    self->model.unknown_id = TOKEN_NONE;
    self->model.fuse_unknown = true;
    uint32_t id = 0;
    for (text_span rest = file; rest.length;) {
        protobuf_field field;
        TENON_TRY(protobuf_next(&rest, &field, error));
        TENON_TRY(field.number == MODEL_PIECE ? add_token(self, field.bytes, id++, error)
                                              : read_options(field, &options, error));
    }
    TENON_TRY(read_pipeline(self, options, config, error));
    TENON_TRY(derive_merges(&self->model, file, error));
    bpe_finish(&self->model, options.byte_fallback);
    return TENON_OK;
}

const tokenizer_format sentencepiece_format = {
    .file_name = "tokenizer.model",
    .is_binary = true,
    .read = read_file,
    .add_bos = true,
    .bos = "<s>",
    .eos = "</s>",
};
