import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('sealing', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Case',
            fields=[
                ('id', models.CharField(max_length=40, primary_key=True, serialize=False)),
                ('key', models.CharField(max_length=64, unique=True)),
                ('case_id', models.CharField(max_length=200)),
                ('revision', models.PositiveIntegerField(default=1)),
                ('facts', models.CharField(max_length=64)),
                ('decide', models.BooleanField(default=True)),
                ('decided_revision', models.PositiveIntegerField(default=0)),
                ('created_at', models.DateTimeField()),
                ('workspace', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to='sealing.workspace')),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='CaseRun',
            fields=[
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, primary_key=True, related_name='case_run', serialize=False, to='sealing.run')),
                ('case', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='runs', to='cases.case')),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='CaseTerm',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(max_length=16)),
                ('key', models.CharField(db_index=True, max_length=64)),
                ('case', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='terms', to='cases.case')),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Cohort',
            fields=[
                ('id', models.CharField(max_length=40, primary_key=True, serialize=False)),
                ('cases_digest', models.CharField(db_index=True, max_length=64)),
                ('digest', models.CharField(max_length=64)),
                ('setup_digest', models.CharField(max_length=64)),
                ('setup', models.CharField(max_length=64)),
                ('size', models.PositiveIntegerField()),
                ('created_at', models.DateTimeField()),
                ('finished_at', models.DateTimeField(null=True)),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to='sealing.workspace')),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Execution',
            fields=[
                ('id', models.CharField(max_length=40, primary_key=True, serialize=False)),
                ('amount_minor', models.BigIntegerField()),
                ('currency', models.CharField(max_length=3)),
                ('state', models.CharField(max_length=20)),
                ('why', models.CharField(default='', max_length=64)),
                ('created_at', models.DateTimeField()),
                ('agreement', models.CharField(max_length=64)),
                ('proof', models.CharField(default='', max_length=64)),
                ('dispute', models.CharField(default='', max_length=64)),
                ('detail', models.CharField(default='', max_length=64)),
                ('funding', models.CharField(default='', max_length=40)),
                ('hearing', models.PositiveIntegerField(default=0)),
                ('returning', models.BooleanField(default=False)),
                ('proof_at', models.DateTimeField(null=True)),
                ('proof_by', models.DateTimeField(null=True)),
                ('review_by', models.DateTimeField(null=True)),
                ('dispute_by', models.DateTimeField(null=True)),
                ('settle_by', models.DateTimeField(null=True)),
                ('capture_before', models.DateTimeField(null=True)),
                ('shortened', models.BooleanField(default=False)),
                ('author', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='execution', to='sealing.run')),
                ('workspace', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to='sealing.workspace')),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Payee',
            fields=[
                ('id', models.CharField(max_length=40, primary_key=True, serialize=False)),
                ('key', models.CharField(max_length=64, unique=True)),
                ('details', models.CharField(max_length=64)),
                ('retired', models.BooleanField(default=False)),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to='sealing.workspace')),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Attester',
            fields=[
                ('id', models.CharField(max_length=40, primary_key=True, serialize=False)),
                ('public_key', models.CharField(max_length=64)),
                ('created_at', models.DateTimeField()),
                ('revoked_at', models.DateTimeField(null=True)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to='sealing.workspace')),
            ],
            options={
                'default_permissions': (),
                'constraints': [models.UniqueConstraint(fields=('workspace', 'public_key'), name='one_attester_per_key'), models.UniqueConstraint(condition=models.Q(('revoked_at', None)), fields=('workspace', 'user'), name='one_key_per_attester')],
            },
        ),
        migrations.AddIndex(
            model_name='case',
            index=models.Index(fields=['workspace', 'id'], name='case_list'),
        ),
        migrations.AddConstraint(
            model_name='caseterm',
            constraint=models.UniqueConstraint(fields=('case', 'kind', 'key'), name='one_term_per_case'),
        ),
        migrations.AddIndex(
            model_name='execution',
            index=models.Index(fields=['workspace', 'state', 'id'], name='execution_queue'),
        ),
    ]
