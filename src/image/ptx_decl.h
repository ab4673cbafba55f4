/* Parses the declaration of a variable, parameter or register. */
#ifndef RK_IMAGE_PTX_DECL_H
#define RK_IMAGE_PTX_DECL_H

#include "image/ptx_lex.h"

/* The space that the next token names, or RK_PTX_GENERIC when no declaration starts here. */
enum rk_ptx_space rk_ptx_at_declaration(const struct rk_lexer *lex);

/* Reads the directives before the name: ".global .align 4 .b8". */
struct rk_ptx_variable rk_ptx_parse_qualifiers(struct rk_lexer *lex);

/* Reads one name with its dimensions and initial value. The module owns the result; or NULL. */
struct rk_ptx_variable *rk_ptx_parse_declarator(struct rk_ptx *ptx, struct rk_lexer *lex,
						const struct rk_ptx_variable *qualifiers);

#endif
