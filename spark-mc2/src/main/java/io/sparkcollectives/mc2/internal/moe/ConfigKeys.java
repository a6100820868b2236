package io.sparkcollectives.mc2.internal.moe;

import java.util.Set;
import java.util.regex.Pattern;

/** The keys of a config.json that are known to leave a mixture-of-experts block as it is. */
final class ConfigKeys {
  private static final String OTHER_LAYERS =
      """
      attention_bias attn_type_list block_size clip_qkv decoder_sparse_step full_attn_alpha_factor
      full_attn_beta_factor head_dim layer_types layernorm_full_attention_alpha
      layernorm_full_attention_beta layernorm_linear_attention_alpha layernorm_linear_attention_beta
      layernorm_mlp_alpha layernorm_mlp_beta linear_attn_alpha_factor linear_attn_beta_factor
      max_position_embeddings max_window_layers mlp_alpha_factor mlp_beta_factor mlp_only_layers
      num_attention_heads num_hidden_layers num_key_value_heads partial_rotary_factor postnorm
      qkv_bias rms_norm_eps rotary_dim sliding_window tie_word_embeddings use_qk_norm
      use_sliding_window vocab_size add_cross_attention cross_attention_hidden_size is_decoder
      is_encoder_decoder tie_encoder_decoder pruned_heads dual_chunk_attention_config
      """;

  /** Sizes that the tensors give anyway. Shared experts are refused by their own tensors. */
  private static final String SIZES = "intermediate_size moe_intermediate_size shared_moe_mode\n";

  private static final String TRAINING =
      """
      attention_dropout gradient_checkpointing initializer_range output_router_logits pretraining_tp
      router_aux_loss_coef router_jitter_noise
      """;

  private static final String BOOKKEEPING =
      """
      _attn_implementation _attn_implementation_autoset _commit_hash _name_or_path
      attn_implementation chunk_size_feed_forward dtype finetuning_task id2label label2id model_name
      num_labels output_attentions output_hidden_states prefix problem_type return_dict
      task_specific_params tf_legacy_loss tokenizer_class torch_dtype torchscript
      transformers.js_config transformers_version use_bfloat16 use_cache
      """;

  /** Releases of transformers before 5 can save these with the model. */
  private static final String GENERATION =
      """
      bad_words_ids begin_suppress_tokens diversity_penalty do_sample early_stopping
      encoder_no_repeat_ngram_size exponential_decay_length_penalty length_penalty max_length
      min_length no_repeat_ngram_size num_beam_groups num_beams num_return_sequences output_scores
      remove_invalid_values repetition_penalty return_dict_in_generate suppress_tokens temperature
      top_k top_p typical_p
      """;

  private static final Set<String> NAMES =
      Set.of((OTHER_LAYERS + SIZES + TRAINING + BOOKKEEPING + GENERATION).split("\\s+"));

  private static final Pattern FAMILIES = Pattern.compile(".*_token_id|(rope|unsloth)_.*");

  private static final Pattern OTHER_MEDIA =
      Pattern.compile(
          "(audio|image|multimodal|projector|video|vision)_.*|downsample_ratio|ignore_index");

  private ConfigKeys() {}

  static boolean isHarmless(String key) {
    return NAMES.contains(key) || FAMILIES.matcher(key).matches();
  }

  /** Tests a key beside a {@code text_config}, where it describes the rest of a larger model. */
  static boolean isHarmlessOutside(String key) {
    return isHarmless(key)
        || OTHER_MEDIA.matcher(key).matches()
        || Set.of("architectures", "hidden_size", "model_type", "text_config").contains(key);
  }
}
