import django.db.models.deletion
import sealing.states
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('auth', '0012_alter_user_first_name_max_length'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Tally',
            fields=[
                ('key', models.CharField(max_length=64, primary_key=True, serialize=False)),
                ('total_minor', models.BigIntegerField(default=0)),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Workspace',
            fields=[
                ('id', models.CharField(max_length=40, primary_key=True, serialize=False)),
                ('slug', models.SlugField(unique=True)),
                ('frozen', models.BooleanField(default=False)),
                ('policy_version', models.PositiveIntegerField(default=0)),
                ('policy_digest', models.CharField(default='', max_length=64)),
                ('pepper', models.CharField(max_length=64)),
            ],
            options={
                'permissions': [('reviewer', 'Approve, reject and amend'), ('auditor', 'Read, and take bundles'), ('operator', 'Post cases, freeze, resolve quarantine')],
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Written',
            fields=[
                ('key', models.CharField(max_length=64, primary_key=True, serialize=False)),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Job',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(max_length=64)),
                ('key', models.CharField(max_length=200)),
                ('due_at', models.DateTimeField(db_index=True)),
                ('tries', models.PositiveIntegerField(default=0)),
                ('running', models.BooleanField(default=False)),
                ('again', models.BooleanField(default=False)),
            ],
            options={
                'default_permissions': (),
                'constraints': [models.UniqueConstraint(fields=('kind', 'key'), name='one_job_per_key')],
            },
        ),
        migrations.CreateModel(
            name='Run',
            fields=[
                ('id', models.CharField(max_length=40, primary_key=True, serialize=False)),
                ('depth', models.PositiveSmallIntegerField(default=0)),
                ('agent', models.CharField(default='', max_length=200)),
                ('state', models.CharField(default=sealing.states.RunState['OPEN'], max_length=16)),
                ('has_plan', models.BooleanField(default=False)),
                ('untrusted', models.BooleanField(default=False)),
                ('confidential', models.BooleanField(default=False)),
                ('opening', models.CharField(max_length=64)),
                ('ref', models.CharField(default='', max_length=200)),
                ('created_at', models.DateTimeField()),
                ('host', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('parent', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='children', to='sealing.run')),
                ('root', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='sealing.run')),
                ('workspace', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to='sealing.workspace')),
            ],
            options={
                'permissions': [('assignee', 'Review this run')],
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Action',
            fields=[
                ('id', models.CharField(max_length=40, primary_key=True, serialize=False)),
                ('step', models.PositiveSmallIntegerField(null=True)),
                ('tool', models.CharField(max_length=128)),
                ('state', models.CharField(max_length=16)),
                ('why', models.CharField(default='', max_length=64)),
                ('created_at', models.DateTimeField()),
                ('updated_at', models.DateTimeField()),
                ('expires_at', models.DateTimeField(null=True)),
                ('draft', models.CharField(default='', max_length=64)),
                ('seal', models.CharField(default='', max_length=64)),
                ('note', models.CharField(default='', max_length=64)),
                ('detail', models.CharField(default='', max_length=64)),
                ('request', models.CharField(default='', max_length=64)),
                ('result', models.CharField(default='', max_length=64)),
                ('decided_by', models.CharField(default='', max_length=64)),
                ('reviewed_at', models.DateTimeField(null=True)),
                ('amount_minor', models.BigIntegerField(null=True)),
                ('currency', models.CharField(default='', max_length=3)),
                ('gap_count', models.PositiveIntegerField(default=0)),
                ('escalation', models.BooleanField(default=False)),
                ('handed_out', models.BooleanField(default=False)),
                ('fenced', models.BooleanField(default=False)),
                ('fingerprint', models.CharField(max_length=64)),
                ('substance', models.CharField(default='', max_length=64)),
                ('customer', models.CharField(default='', max_length=64)),
                ('repeat_of', models.CharField(default='', max_length=40)),
                ('superseded_by', models.CharField(default='', max_length=40)),
                ('sends', models.PositiveSmallIntegerField(default=0)),
                ('sent_at', models.DateTimeField(null=True)),
                ('provider_ref', models.CharField(default='', max_length=255)),
                ('reversed', models.BooleanField(default=False)),
                ('due_at', models.DateTimeField(null=True)),
                ('tries', models.PositiveIntegerField(default=0)),
                ('amender', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('proposer', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='actions', to='sealing.run')),
                ('workspace', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to='sealing.workspace')),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='WorkspaceGrant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('content_object', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='grants', to='sealing.workspace')),
                ('permission', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.permission')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Fence',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=64)),
                ('shut', models.BooleanField(default=True)),
                ('action', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='fences', to='sealing.action')),
            ],
            options={
                'default_permissions': (),
                'indexes': [models.Index(fields=['key'], name='fence_history')],
                'constraints': [models.UniqueConstraint(condition=models.Q(('shut', True)), fields=('key',), name='one_action_per_fence')],
            },
        ),
        migrations.CreateModel(
            name='RunGrant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('content_object', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='grants', to='sealing.run')),
                ('permission', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='auth.permission')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'abstract': False,
                'unique_together': {('user', 'permission', 'content_object')},
            },
        ),
        migrations.CreateModel(
            name='Reservation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('amount_minor', models.BigIntegerField()),
                ('learnt_minor', models.BigIntegerField(default=0)),
                ('action', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='reservations', to='sealing.action')),
                ('tally', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to='sealing.tally')),
            ],
            options={
                'default_permissions': (),
                'constraints': [models.UniqueConstraint(fields=('action', 'tally'), name='one_reservation_per_tally')],
            },
        ),
        migrations.CreateModel(
            name='Token',
            fields=[
                ('id', models.CharField(max_length=40, primary_key=True, serialize=False)),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('role', models.CharField(max_length=16)),
                ('created_at', models.DateTimeField()),
                ('revoked_at', models.DateTimeField(null=True)),
                ('run', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='sealing.run')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('workspace', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to='sealing.workspace')),
            ],
            options={
                'default_permissions': (),
                'indexes': [models.Index(fields=['workspace', 'role'], name='token_list')],
            },
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['workspace', 'id'], name='run_list'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['ref'], name='run_ref'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(condition=models.Q(('has_plan', True), ('state', 'open')), fields=['workspace', 'agent'], name='open_plans'),
        ),
        migrations.AddIndex(
            model_name='action',
            index=models.Index(fields=['workspace', 'id'], name='action_list'),
        ),
        migrations.AddIndex(
            model_name='action',
            index=models.Index(condition=models.Q(('state', 'waiting')), fields=['workspace', 'escalation', 'id'], name='action_waiting'),
        ),
        migrations.AddIndex(
            model_name='action',
            index=models.Index(condition=models.Q(('state', 'waiting')), fields=['workspace', 'expires_at'], name='action_expiring'),
        ),
        migrations.AddIndex(
            model_name='action',
            index=models.Index(condition=models.Q(('reversed', True)), fields=['workspace', 'id'], name='action_reversed'),
        ),
        migrations.AddIndex(
            model_name='action',
            index=models.Index(condition=models.Q(('sent_at__isnull', False)), fields=['workspace', 'sent_at'], name='action_sent'),
        ),
        migrations.AddIndex(
            model_name='action',
            index=models.Index(fields=['workspace', 'state', 'id'], name='action_queue'),
        ),
        migrations.AddIndex(
            model_name='action',
            index=models.Index(fields=['workspace', 'created_at'], name='action_period'),
        ),
        migrations.AddIndex(
            model_name='action',
            index=models.Index(condition=models.Q(('due_at__isnull', False)), fields=['due_at'], name='action_due'),
        ),
        migrations.AddIndex(
            model_name='action',
            index=models.Index(fields=['substance', 'state'], name='action_substance'),
        ),
        migrations.AddIndex(
            model_name='action',
            index=models.Index(fields=['customer'], name='action_customer'),
        ),
        migrations.AddIndex(
            model_name='action',
            index=models.Index(fields=['provider_ref'], name='action_provider_ref'),
        ),
        migrations.AddConstraint(
            model_name='action',
            constraint=models.UniqueConstraint(condition=models.Q(('state__in', (sealing.states.State['WAITING'], sealing.states.State['PERMITTED'], sealing.states.State['DISPATCHING'], sealing.states.State['QUARANTINED']))), fields=('run', 'fingerprint'), name='one_open_action_per_input'),
        ),
        migrations.AddConstraint(
            model_name='action',
            constraint=models.CheckConstraint(condition=models.Q(('amount_minor__gt', 0)), name='amounts_are_positive'),
        ),
        migrations.AlterUniqueTogether(
            name='workspacegrant',
            unique_together={('user', 'permission', 'content_object')},
        ),
    ]
