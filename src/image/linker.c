/* Joins PTX modules by their text. Private names that collide get their module's number. */
#include "image/linker.h"

#include "base/util.h"
#include "image/ptx_lex.h"

/* Of several symbols with one public name, the strongest counts. */
enum linkage {
	PRIVATE,
	DECLARED,
	WEAK,
	STRONG,
};

/* A function or a variable, as one module has it. */
struct symbol {
	const char *name;
	size_t module;
	enum linkage linkage;
	const struct rk_ptx_function *function;
	const struct rk_ptx_variable *variable;
	ptrdiff_t in_statement; /* how many variables it declares before this one */
	bool is_renamed;
	bool is_written; /* the first variable of a statement stands for all */
};

struct linker {
	RK_VEC(struct symbol) symbols;
	struct rk_map names; /* by key_of */
	struct rk_buf *out;
	const char *undefined; /* the first such name that is used */
	bool is_too_deep;
};

#define PUBLIC SIZE_MAX
/* Of initial values that each point to a variable which comes later. */
#define MAX_POINTER_CHAIN 1024

/* What the driver, or CUDA's device runtime, defines for every module. */
static const char *const built_in_names[] = {"vprintf", "malloc", "free", "__assertfail"};
static const char *const built_in_prefixes[] = {"cuda", "__cuda", "__nv_aligned_device_malloc"};

static bool is_built_in(const struct symbol *symbol)
{
	bool found = symbol->variable && symbol->variable->space == RK_PTX_SHARED;

	for (size_t i = 0; i < RK_COUNT(built_in_names); i++)
		found |= rk_streq(symbol->name, built_in_names[i]);
	for (size_t i = 0; i < RK_COUNT(built_in_prefixes); i++)
		found |= rk_starts_with(symbol->name, built_in_prefixes[i]);
	return found;
}

/* `scope` is the number of a module, or PUBLIC. */
static struct rk_hash key_of(size_t scope, const char *name, size_t length)
{
	struct rk_hash hash = rk_hash_bytes(name, length);

	return rk_key(hash.high + scope, hash.low);
}

static struct symbol *find_in(const struct linker *linker, size_t scope, const char *name,
			      size_t length)
{
	return rk_map_get_pointer(&linker->names, key_of(scope, name, length));
}

/* What a name means inside a module, or NULL. */
static struct symbol *resolve(const struct linker *linker, size_t module, const char *name,
			      size_t length)
{
	struct symbol *own = find_in(linker, module, name, length);

	return own && own->linkage != PRIVATE ? find_in(linker, PUBLIC, name, length) : own;
}

static bool is_chosen(const struct linker *linker, const struct symbol *symbol)
{
	return resolve(linker, symbol->module, symbol->name, strlen(symbol->name)) == symbol;
}

static enum linkage linkage_of(struct rk_ptx_span text, bool is_definition)
{
	if (!is_definition)
		return DECLARED;
	if (rk_starts_with(text.start, ".visible"))
		return STRONG;
	if (rk_starts_with(text.start, ".weak") || rk_starts_with(text.start, ".common"))
		return WEAK;
	return PRIVATE;
}

static bool list_symbols(struct linker *linker, const struct rk_ptx *ptx, size_t module)
{
	ptrdiff_t in_statement = 0;
	bool ok = true;

	RK_EACH(item, &ptx->functions) {
		const struct rk_ptx_function *function = *item;
		enum linkage linkage = linkage_of(function->head, function->body.size);

		ok &= rk_vec_push(&linker->symbols, (struct symbol){function->name, module, linkage,
								    .function = function});
	}
	RK_EACH(item, &ptx->variables) {
		const struct rk_ptx_variable *variable = *item;
		enum linkage linkage = linkage_of(variable->text, !variable->is_extern);
		bool continues =
			item > ptx->variables.items && item[-1]->text.start == variable->text.start;

		in_statement = continues ? in_statement + 1 : 0;
		ok &= rk_vec_push(&linker->symbols,
				  (struct symbol){variable->name, module, linkage,
						  .variable = variable, in_statement});
	}
	return ok;
}

static bool enter(struct linker *linker, size_t scope, struct symbol *symbol)
{
	return rk_map_put_pointer(&linker->names, key_of(scope, symbol->name, strlen(symbol->name)),
				  symbol);
}

static struct symbol *rival_of(const struct linker *linker, const struct symbol *symbol)
{
	return find_in(linker, PUBLIC, symbol->name, strlen(symbol->name));
}

static int choose_public_symbols(struct linker *linker, struct rk_error *err)
{
	RK_EACH(symbol, &linker->symbols) {
		const struct symbol *rival = rival_of(linker, symbol);

		if (rival && rival->linkage == STRONG && symbol->linkage == STRONG)
			return rk_fail(err, RK_EINVALID, "%s is defined twice", symbol->name);
		if (!enter(linker, symbol->module, symbol) ||
		    (symbol->linkage > (rival ? rival->linkage : PRIVATE) &&
		     !enter(linker, PUBLIC, symbol)))
			return rk_no_memory(err);
	}
	return 0;
}

/* The first to have a name keeps it, so that the host still finds a file's static variables. */
static int name_private_symbols(struct linker *linker, struct rk_error *err)
{
	RK_EACH(symbol, &linker->symbols) {
		if (symbol->linkage != PRIVATE)
			continue;
		symbol->is_renamed = rival_of(linker, symbol);
		if (!symbol->is_renamed && !enter(linker, PUBLIC, symbol))
			return rk_no_memory(err);
	}
	return 0;
}

/* Leaves out .loc lines, since each module numbers its files in its own way. */
static void write_text(struct linker *linker, const struct symbol *owner, struct rk_ptx_span text)
{
	const char *copied = text.start;
	struct rk_lexer lex;

	for (rk_lex_start(&lex, text, 1, NULL); !rk_lex_done(&lex);) {
		struct rk_token token = rk_lex_next(&lex);
		const struct symbol *used;

		if (rk_token_is(token, ".loc")) {
			rk_buf_add(linker->out, copied, token.text - copied);
			rk_lex_skip_line(&lex, token);
			copied = lex.consumed_end;
		}
		if (token.kind != RK_TOKEN_WORD ||
		    !(used = resolve(linker, owner->module, token.text, token.length)))
			continue;
		if (used->is_renamed) {
			rk_buf_add(linker->out, copied, token.text + token.length - copied);
			rk_buf_printf(linker->out, "$in%zu", used->module);
			copied = token.text + token.length;
		}
		if (used != owner && used->linkage == DECLARED && !is_built_in(used) &&
		    !linker->undefined)
			linker->undefined = used->name;
	}
	rk_buf_add(linker->out, copied, text.start + text.size - copied);
	rk_buf_printf(linker->out, "\n");
}

/* After the variables that its initial value points to, which ptxas must have seen. */
static void write_variable(struct linker *linker, struct symbol *symbol, unsigned depth)
{
	if (!symbol || !symbol->variable || symbol[-symbol->in_statement].is_written)
		return;
	linker->is_too_deep |= depth > MAX_POINTER_CHAIN;
	if (linker->is_too_deep)
		return;
	symbol[-symbol->in_statement].is_written = true;
	RK_EACH(init, &symbol->variable->address_inits)
		write_variable(linker,
			       resolve(linker, symbol->module, init->symbol, strlen(init->symbol)),
			       depth + 1);
	write_text(linker, symbol, symbol->variable->text);
}

static void write_header(struct rk_buf *out, const struct rk_link *link)
{
	bool arch_specific = false;
	unsigned version = 0;
	unsigned target = 0;

	RK_EACH(module, &link->modules) {
		version = RK_MAX(version, (*module)->version);
		target = RK_MAX(target, (*module)->target);
		arch_specific |= rk_is_arch_specific(&(*module)->text);
	}
	rk_buf_printf(out, ".version %u.%u\n.target sm_%u%s\n.address_size 64\n", version / 10,
		      version % 10, target, arch_specific ? "a" : "");
}

static void write_symbols(struct linker *linker)
{
	RK_EACH(symbol, &linker->symbols) {
		if (symbol->function && !symbol->function->is_kernel && is_chosen(linker, symbol)) {
			write_text(linker, symbol, symbol->function->head);
			rk_buf_printf(linker->out, ";\n");
		}
	}
	RK_EACH(symbol, &linker->symbols)
		if (is_chosen(linker, symbol))
			write_variable(linker, symbol, 0);
	RK_EACH(symbol, &linker->symbols) {
		if (symbol->function && symbol->function->body.size && is_chosen(linker, symbol)) {
			write_text(linker, symbol, symbol->function->head);
			write_text(linker, symbol, symbol->function->body);
		}
	}
}

static int join(struct linker *linker, const struct rk_link *link, struct rk_error *err)
{
	int rc;

	for (size_t i = 0; i < link->modules.count; i++)
		if (!list_symbols(linker, link->modules.items[i], i))
			return rk_no_memory(err);
	if ((rc = choose_public_symbols(linker, err)) < 0 ||
	    (rc = name_private_symbols(linker, err)) < 0)
		return rc;
	write_header(linker->out, link);
	write_symbols(linker);
	if (linker->is_too_deep)
		return rk_fail(err, RK_EUNSUPPORTED,
			       "rekern links at most %d variables that each point to a later one",
			       MAX_POINTER_CHAIN);
	if (linker->undefined)
		return rk_fail(err, RK_EINVALID, "%s is used, and no input defines it as PTX",
			       linker->undefined);
	return linker->out->failed ? rk_no_memory(err) : 0;
}

int rk_link_finish(struct rk_buf *out, const struct rk_link *link, struct rk_error *err)
{
	struct rk_buf joined = {0};
	struct linker linker = {.out = &joined};
	int rc = link->modules.count ? join(&linker, link, err)
				     : rk_fail(err, RK_ENOTFOUND, "no input has PTX");

	/* A module that stands alone keeps its line numbers. */
	if (rc == 0)
		rk_buf_printf(out, "%s",
			      rk_buf_text(link->modules.count == 1 ? &link->modules.items[0]->text
								   : &joined));
	rk_vec_free(&linker.symbols);
	rk_map_free(&linker.names);
	rk_buf_free(&joined);
	return rc == 0 && out->failed ? rk_no_memory(err) : rc;
}
