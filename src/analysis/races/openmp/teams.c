/* teams.c: parallel regions, leagues of teams, and barriers. */
#include "analysis/races/openmp/model.h"

static struct team *team_for(struct openmp *openmp, uint64_t body, uint64_t data)
{
    for (guint i = 0; i < openmp->teams->len; i++) {
        struct team *team = openmp->teams->pdata[i];
        if (team->body == body && team->data == data)
            return team;
    }
    struct team *team = team_new(body);
    team->data = data;
    g_ptr_array_add(openmp->teams, team);
    return team;
}

/* LLVM's bodies get two thread numbers first, and then as many arguments as the fork says. */
void teams_fork(struct openmp_thread *self, struct openmp_frame *call, const struct sync_event *event)
{
    const uint64_t *arguments = event->arguments;
    bool is_llvm = event->call == SYNC_KMP_FORK;
    uint64_t data = !is_llvm ? arguments[1] : (uint32_t)arguments[1] ? arguments[3] : 0;
    struct team *team =
        team_for(self->openmp, arguments[is_llvm ? 2 : 0], self->openmp->is_coarse ? 0 : data);
    team->data_argument = is_llvm ? 2 : 0;
    if (team->forks++ > 0)
        team->barrier->parties = 0;
    call->team = share(team);
    sync_release_variable(self->sync, team->start, self->thread->turn);
}

static void end_task_loops(struct openmp *openmp, const struct team *team)
{
    for (guint i = openmp->loops->len; i-- > 0;) {
        if (((struct task *)openmp->loops->pdata[i])->team == team && team->forks <= 1)
            g_ptr_array_remove_index_fast(openmp->loops, i);
    }
}

/* In a team of one, no other thread could have taken any of the work. */
static void end_team(struct openmp_thread *self, struct team *team, uint64_t since_turn)
{
    race_thread_acquire(self->thread, &team->done);
    race_thread_acquire(self->thread, &team->tasks_done);
    race_thread_acquire(self->thread, &self->openmp->unmatched->clock);
    end_task_loops(self->openmp, team);
    if (!team->has_workers && !self->openmp->is_coarse)
        findings_dismiss_own(self->openmp->sync->findings, self->thread->number, since_turn);
}

void teams_join(struct openmp_thread *self, const struct openmp_frame *call)
{
    struct team *team = call->team;
    if (!team || self->thread->table->has_gaps || context_of(self)->trust_gaps)
        race_thread_acquire_all(self->thread, true);
    if (!team)
        return;
    end_team(self, team, call->turn);
    if (--team->forks == 0 && !self->openmp->is_coarse)
        g_ptr_array_remove_fast(self->openmp->teams, team);
}

static struct team *forked_team(const struct openmp_thread *self, uint64_t pc)
{
    const struct openmp_frame *frame = frames_top(self);
    if (frame && frame->kind == FRAME_REGION && !frame->return_slot && self->frames->len > 1)
        frame--; /* The runtime has serialised it. */
    return frame && frame->kind == FRAME_CALL && frame->team && frame->team->body == pc ? frame->team : NULL;
}

static struct team *running_team(const struct openmp_thread *self, uint64_t pc)
{
    struct team *found = NULL;
    for (guint i = 0; i < self->openmp->teams->len; i++) {
        struct team *team = self->openmp->teams->pdata[i];
        if (team->body == pc && team->data == self->arguments[team->data_argument])
            return team;
        if (team->body == pc && !team->data)
            found = team;
    }
    return found;
}

/* Without a time stamp at the call back, a worker that polls may seem to start before its region does. */
bool teams_enter(struct openmp_thread *self, uint64_t pc)
{
    struct openmp *openmp = self->openmp;
    struct team *own = forked_team(self, pc), *team = own ? own : running_team(self, pc);
    if (!team && openmp->is_coarse && !self->frames->len &&
        !g_hash_table_contains(openmp->task_bodies, GSIZE_TO_POINTER(pc)))
        team = team_for(openmp, pc, 0);
    if (!team)
        return false;
    team->has_workers |= !own;
    own_thread_enter_region(self, frames_push(self, FRAME_REGION, scope_new(team, NULL)));
    if (openmp->is_coarse)
        sync_acquire_variable(self->sync, team->start, 0);
    else
        race_thread_acquire(self->thread, &team->start->clock);
    if (!team->forks && self->thread->table->has_gaps)
        race_thread_acquire_all(self->thread, false);
    return true;
}

void teams_enter_serial(struct openmp_thread *self)
{
    struct team *team = team_new(0);
    struct openmp_frame *frame = frames_push(self, FRAME_REGION, scope_new(team, NULL));
    frame->team = team;
    own_thread_enter_region(self, frame);
}

void teams_leave(struct openmp_thread *self, const struct openmp_frame *frame)
{
    struct team *team = frame->scope->team;
    if (!team->forks && self->openmp->is_coarse)
        clock_join(&self->openmp->unmatched->clock, self->thread->clock);
    race_thread_release(self->thread, &team->done);
    if (frame->team)
        end_team(self, team, frame->turn);
    own_thread_leave_region(self, frame);
}

void teams_arrive(struct openmp_thread *self, struct openmp_frame *call)
{
    own_thread_arrive(self);
    call->round = barrier_arrive(self->thread, call->scope->team->barrier);
}

void teams_pass_barrier(struct openmp_thread *self, const struct openmp_frame *call)
{
    struct team *team = call->scope->team;
    struct sync_object *barrier = team->barrier;
    if (call->round == barrier->round || !barrier->parties || self->openmp->is_coarse) {
        clock_join(&barrier->clock, &team->tasks_done);
        clock_join(&barrier->clock, &self->openmp->unmatched->clock);
    }
    if (call->round == barrier->round)
        end_task_loops(self->openmp, team);
    barrier_leave(self->thread, barrier, call->round);
    scope_forget_children(call->scope);
    own_thread_pass_barrier(self);
}
